import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { deploy } from "./mocks";

const folder = mkdtempSync(join(tmpdir(), "addons-"));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name, ...objects) {
  writeFileSync(join(folder, name), JSON.stringify(objects));
  return join(folder, name);
}

const crd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "ippools.example.com" },
};
const crds = saved("crds.json", crd);
const configMap = (name, data = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });
const nodes = { cp1: { host: "192.0.2.11", role: "server" }, w1: { host: "192.0.2.21", role: "agent" } };
const dualStack = { podCidr: ["10.42.0.0/16", "fd00:42::/56"], serviceCidr: ["10.43.0.0/16", "fd00:43::/112"] };

function expectOrder(graph, ...resources) {
  const chain = resources.filter(Boolean);
  const broken = chain.slice(1).filter((later, index) => !graph.waitsFor(later, chain[index]));
  expect(broken.map(({ urn }) => urn)).toEqual([]);
}

const RESOLVERS = { coredns: ["10.43.0.10"], dual: ["10.43.0.10", "10.43.0.11"], manual: ["192.0.2.53"], none: [] };

describe.each(["flannel", "calico", "cilium", "none"])("%s", (cni) => {
  const cases = Object.keys(RESOLVERS).flatMap((mode) =>
    mode === "none"
      ? [[mode, false]]
      : [
          [mode, false],
          [mode, true],
        ],
  );

  test.each(cases)("with DNS mode %s, cache %s", async (mode, cache) => {
    const own = cni === "none" && { net: { objects: configMap("net"), providesCni: true } };
    const graph = await deploy({
      nodes,
      network: { cni, ...(cni === "calico" && { calico: { files: crds } }) },
      dns: { mode, nodeLocal: cache, servers: mode === "manual" ? RESOLVERS.manual : [] },
      addons: { manifests: { app: { objects: configMap("app") }, ...own } },
    });

    const [server, agent] = ["cp1", "w1"].map((name) => graph.one("Install", name));
    const nameservers = cache ? "169.254.25.10" : RESOLVERS[mode].join(",");
    for (const { inputs } of [server, agent]) {
      const given = (inputs.config["kubelet-arg"] ?? []).filter((argument) => argument.startsWith("cluster-dns="));
      expect(given).toEqual(mode === "coredns" && !cache ? [] : [`cluster-dns=${nameservers}`]);
      expect(inputs.config["cluster-dns"]).toBeUndefined();
    }
    expect(server.inputs.config["flannel-backend"]).toBe(cni === "flannel" ? undefined : "none");
    expect(server.inputs.config["disable-network-policy"]).toBe(cni === "flannel" ? undefined : true);
    expect(server.inputs.config.disable).toEqual(["manual", "none"].includes(mode) ? ["coredns"] : undefined);
    expect(Object.keys(agent.inputs.config).filter((flag) => /^(disable|flannel-backend)/.test(flag))).toEqual([]);

    expectOrder(
      graph,
      cache && graph.one("DnsCacheAhead"),
      server,
      agent,
      cni === "calico" && graph.one("CustomResourceDefinition"),
      own ? graph.one("ConfigMap", ":net") : cni !== "flannel" && graph.one("Release", cni),
      graph.one("Membership"),
      mode === "dual" && graph.one("Deployment", "second-coredns"),
      cache && graph.one("DaemonSet", "node-local-dns"),
      graph.one("ClusterDns"),
      graph.one("ConfigMap", ":app"),
    );
    expect(graph.all("DaemonSet")).toHaveLength(cache ? 1 : 0);
    if (cache) {
      const { Corefile } = graph.one("ConfigMap", "node-local-dns").inputs.data;
      expect(Corefile.match(/(?<=forward \. ).*/g)).toEqual([
        ...Array(3).fill(`${RESOLVERS[mode].join(" ")} {`),
        "/etc/resolv.conf",
      ]);
    }
  });
});

test("redirects are served before other addons start, beside the user's own coredns-custom", async () => {
  const own = { ...configMap("coredns-custom"), metadata: { name: "coredns-custom", namespace: "kube-system" } };
  const graph = await deploy({
    dns: { redirects: { "*.Shop.test.": "192.0.2.80" } },
    addons: { manifests: { own: { objects: own } } },
  });
  expectOrder(graph, graph.one("ConfigMapPatch"), graph.one("ClusterDns"), graph.one("ConfigMap"));
  expect(graph.one("ConfigMapPatch").inputs.data["k3s-pulumi.server"]).toMatch(/^shop\.test:53 \{/);
});

test("new upstreams reach the kubelets and every CoreDNS", async () => {
  const fingerprints = async (upstreams) => {
    const graph = await deploy({ dns: { mode: "dual", nodeLocal: true, upstreams } });
    const { config, files } = graph.one("Install").inputs;
    const pods = ["Deployment", "DaemonSet"].map((kind) => graph.one(kind).inputs.spec.template.metadata.annotations);
    return [files[config["resolv-conf"]], graph.one("ClusterDns").inputs.coreDns, ...pods];
  };
  const [before, after] = [await fingerprints("192.0.2.53"), await fingerprints("192.0.2.54")];
  before.forEach((value, index) => expect(after[index]).not.toEqual(value));
});

describe("encryption", () => {
  const encrypted = (network) => deploy({ network: { ...dualStack, encryption: true, ...network } });

  test("is flannel's WireGuard backend, which cannot change later", async () => {
    const graph = await encrypted({});
    expect(graph.one("Install").inputs.config["flannel-backend"]).toBe("wireguard-native");
    expect(graph.one("Founding").inputs.fixed["network.flannel.backend"]).toBe("wireguard-native");
    expect(graph.one("Encryption").inputs.families).toEqual([4, 6]);
    expectOrder(graph, graph.one("Membership"), graph.one("Encryption"), graph.one("ClusterDns"));
  });

  test("is on for both of Calico's families before Calico starts", async () => {
    const graph = await encrypted({ cni: "calico", calico: { files: crds } });
    expect(graph.one("FelixConfiguration").inputs.spec).toEqual({ wireguardEnabled: true, wireguardEnabledV6: true });
    expectOrder(graph, graph.one("FelixConfiguration"), graph.one("Release"), graph.one("Encryption"));
    const { ipPools } = graph.one("Release").inputs.values.installation.calicoNetwork;
    expect(ipPools.map(({ cidr }) => cidr)).toEqual(dualStack.podCidr);
  });

  test("is WireGuard in Cilium, whose pools are the cluster's", async () => {
    expect((await encrypted({ cni: "cilium" })).one("Release").inputs.values).toMatchObject({
      encryption: { enabled: true, type: "wireguard" },
      ipv6: { enabled: true },
      ipam: {
        operator: { clusterPoolIPv4PodCIDRList: ["10.42.0.0/16"], clusterPoolIPv6PodCIDRList: ["fd00:42::/56"] },
      },
    });
  });
});

test("without kube-proxy, Cilium reaches the API locally", async () => {
  const cilium = { kubeProxyReplacement: true, hubble: true, values: { hubble: { ui: { enabled: false } } } };
  const graph = await deploy({ network: { cni: "cilium", cilium, vip: "192.0.2.10" } });
  expect(graph.one("Install").inputs.config).toMatchObject({ "disable-kube-proxy": true, "tls-san": ["192.0.2.10"] });
  expect(graph.one("Release").inputs.values).toMatchObject({
    k8sServiceHost: "127.0.0.1",
    k8sServicePort: 6444,
    hubble: { relay: { enabled: true }, ui: { enabled: false } },
  });
  expectOrder(graph, graph.one("Release"), graph.one("Membership"));
  expect(graph.one("kubernetes").inputs.kubeconfig).not.toContain("192.0.2.10");
});

test("kube-vip depends on the k3s of its own server, with ARP and with BGP", async () => {
  const bgp = { asn: 64501, peers: { address: "192.0.2.1", asn: 64500 } };
  const environment = async (vip) => {
    const graph = await deploy({ network: { vip }, serverConfig: { "https-listen-port": 7443 } });
    const { env } = graph.one("DaemonSet").inputs.spec.template.spec.containers[0];
    return Object.fromEntries(env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom.fieldRef?.fieldPath]));
  };
  expect(await environment("192.0.2.10")).toMatchObject({
    KUBERNETES_SERVICE_HOST: "status.hostIP",
    KUBERNETES_SERVICE_PORT: "7443",
  });
  expect(await environment({ address: "198.51.100.1", bgp })).toMatchObject({
    control_plane_health_check_address: "https://$(KUBERNETES_SERVICE_HOST):7443/ping",
  });
});

describe("Cilium", () => {
  const withCilium = (cilium, more = {}) =>
    deploy({ nodes, network: { cni: "cilium", cilium, ...dualStack }, ...more });

  test.each([
    [{}, 64],
    [{ ipam: { operator: { clusterPoolIPv6PodCIDRList: ["fd00:42::/104"] } } }, 120],
  ])("with the values %j gives a node an IPv6 /%i, within 16 bits of its pool", async (values, size) => {
    const { ipam } = (await withCilium({ values })).one("Release").inputs.values;
    expect(ipam.operator.clusterPoolIPv6MaskSize).toBe(size);
  });

  test.each([
    [{}, {}, 6444, undefined],
    [{ "https-listen-port": 7443 }, {}, 7444, 7444],
    [{ "https-listen-port": 7443 }, { k8sServiceHost: "api.example.com", k8sServicePort: 443 }, 443, undefined],
  ])("finds the API on servers and agents with %j and %j", async (serverConfig, values, port, ofAgents) => {
    const graph = await withCilium({ kubeProxyReplacement: true, values }, { serverConfig });
    expect(graph.one("Release").inputs.values.k8sServicePort).toBe(port);
    expect(graph.one("Install", "w1").inputs.config["lb-server-port"]).toBe(ofAgents);
  });
});

test("an edit of a local chart's file changes its release, and nothing else does", async () => {
  const chart = join(folder, "chart");
  mkdirSync(join(chart, "templates"), { recursive: true });
  const inputsAfter = async (name, content) => {
    writeFileSync(join(chart, name), content);
    return (await deploy({ addons: { charts: { shop: { chart } } } })).one("Release").inputs;
  };
  const first = await inputsAfter("templates/web.yaml", "replicas: 1");
  expect(await inputsAfter("templates/.web.yaml.swp", "an editor's")).toEqual(first);
  expect(await inputsAfter("templates/web.yaml", "replicas: 2")).not.toEqual(first);
  expect(await inputsAfter("templates/web.yaml", "replicas: 1")).toEqual(first);
});

test("Calico's manifest is fitted to the cluster, and none of it is ever deleted", async () => {
  const env = [{ name: "CALICO_IPV4POOL_IPIP", value: "Always" }];
  const spec = { template: { spec: { containers: [{ name: "calico-node", env }] } } };
  const daemonSet = { apiVersion: "apps/v1", kind: "DaemonSet", metadata: { name: "calico-node" }, spec };
  const config = configMap("calico-config", { cni_network_config: '{ "type": "calico", "mtu": 0 }' });
  const graph = await deploy({
    network: { cni: "calico", calico: { install: "manifest", files: saved("calico.json", daemonSet, config) } },
  });
  const fitted = graph.one("DaemonSet").inputs.spec.template.spec.containers[0].env;
  expect(fitted.filter(({ name }) => name.includes("POOL")).map(({ value }) => value)).toEqual([
    "10.42.0.0/16",
    "Never",
    "Always",
  ]);
  expect(JSON.parse(graph.one("ConfigMap").inputs.data.cni_network_config).container_settings).toEqual({
    allow_ip_forwarding: true,
  });
  expect(["DaemonSet", "ConfigMap"].map((kind) => graph.one(kind).options.retainondelete)).toEqual([true, true]);
});

test("MetalLB replaces servicelb, announces every pool, and keeps BGP passwords secret", async () => {
  const pools = { near: "192.0.2.200 - 192.0.2.210", far: { addresses: "198.51.100.0/28", announce: "bgp" } };
  const peers = { router: { address: "192.0.2.1", asn: 64500, localAsn: 64501, password: "hunter2" } };
  const graph = await deploy({
    network: { metallb: { pools, peers } },
    serverConfig: { "kube-proxy-arg": "proxy-mode=ipvs" },
  });
  expect(graph.one("Install").inputs.config.disable).toEqual(["servicelb"]);
  expect(graph.one("Install").inputs.config["kube-proxy-arg"]).toContain("ipvs-strict-arp=true");
  expect(graph.one("L2Advertisement").inputs.spec.ipAddressPools).toEqual(["near"]);
  expect(graph.one("BGPAdvertisement").inputs.spec.ipAddressPools).toEqual(["far"]);
  expectOrder(
    graph,
    ...["Membership", "Namespace", "Release", "Condition", "Secret", "BGPPeer"].map((kind) => graph.one(kind)),
  );
  const holders = graph.resources.filter(({ inputs }) => JSON.stringify(inputs).includes("hunter2"));
  expect(holders.map(({ secrets }) => secrets)).toEqual([expect.arrayContaining(["stringData"])]);
});

test("a built-in chart can come from a mirror, a registry or a local folder", async () => {
  const sourceOf = async (metallb) => {
    const { chart, version, repositoryOpts } = (await deploy({ network: { metallb } })).one("Release").inputs;
    return [repositoryOpts?.repo, chart, version];
  };
  expect(await sourceOf({ repository: "https://mirror.test", version: "v0.16.0" })).toEqual([
    "https://mirror.test",
    "metallb",
    "0.16.0",
  ]);
  expect(await sourceOf({ chart: "oci://mirror.test/metallb" })).toEqual([
    undefined,
    "oci://mirror.test/metallb",
    "0.16.1",
  ]);
  expect(await sourceOf({ chart: "tests" })).toEqual([undefined, "./tests", undefined]);
});
