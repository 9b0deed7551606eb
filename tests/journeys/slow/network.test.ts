import { expect, test } from "vitest";
import { deploy } from "../../graph/mocks";
import { differences, eventually, journey } from "../../lab/harness";
import { failedUp } from "../support/cluster";
import { serveCniPlugins } from "../support/cni-plugins";
import { cniDaemonSet, crd, fieldOf, object, saveManifest, serveChart, workload } from "../support/placeholders";

/** A folder with the upstream CRDs of Calico, its operator, MetalLB and k3s's Helm controller. */
const upstreamCrds = process.env.K3S_TEST_CRDS;
const timeout = 120;

const CALICO_CRDS = [
  crd("crd.projectcalico.org/v1", "FelixConfiguration", "Cluster"),
  crd("crd.projectcalico.org/v1", "IPAMBlock", "Cluster"),
  crd("operator.tigera.io/v1", "TigeraStatus", "Cluster"),
];

/** Every object that we generate for two configs that have everything on between them. */
async function generatedObjects(lab) {
  const files = await saveManifest(lab, "nothing.yaml", []);
  const router = { address: "192.0.2.1", asn: 64500, password: "secret", multihop: true };
  const domains = { redirects: { "shop.test": "192.0.2.80" }, zones: { "corp.test": "192.0.2.53" } };
  const configs = [
    {
      network: {
        cni: "calico",
        calico: { files },
        encryption: true,
        podCidr: ["10.42.0.0/16", "fd00:42::/56"],
        serviceCidr: ["10.43.0.0/16", "fd00:43::/112"],
        vip: "192.0.2.10",
        metallb: {
          pools: {
            near: { addresses: "192.0.2.200-192.0.2.210", interfaces: "eth0" },
            far: { addresses: "198.51.100.0/28", announce: "bgp" },
          },
          peers: { router: { ...router, localAsn: 64501, port: 179 } },
        },
      },
      dns: { mode: "dual", nodeLocal: true, ...domains },
      addons: { traefik: { values: { replicas: 2 } } },
    },
    {
      network: {
        cni: "calico",
        calico: { files, encapsulation: "ipip-cross-subnet" },
        vip: { address: "192.0.2.10", bgp: { asn: 64501, peers: router } },
      },
    },
  ];
  const objects = [];
  for (const config of configs) {
    const graph = await deploy(config);
    const spec = graph.one("Release", "calico").inputs.values.installation;
    objects.push(
      ...graph.resources.map(({ inputs }) => inputs).filter((inputs) => inputs.apiVersion),
      object("operator.tigera.io/v1", "Installation", "default", undefined, { spec }),
    );
  }
  return objects;
}

journey("pod networks", { servers: 1 }, (lab) => {
  const field = (what, path) => fieldOf(lab, what, path);
  const isReady = async () => (await field("node server1", '.status.conditions[?(@.type=="Ready")].status')) === "True";
  const isCustom = ({ apiVersion }) => /\.(io|org)\//.test(apiVersion) && !apiVersion.includes(".k8s.io/");
  const validate = async (objects) => {
    const file = await saveManifest(lab, "generated.yaml", objects);
    const strictly = ["--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict"];
    return (await lab.kubectl("apply", ...strictly, "-f", file)).trim().split("\n");
  };
  let blank;

  test("with cni none, a user's manifest takes blank machines to Ready in one up", async () => {
    await serveCniPlugins(lab);
    blank = await lab.snapshot("server1");
    const objects = [cniDaemonSet("cni", "kube-system"), workload("Deployment", "web")];
    await lab.configure((config) => {
      config.network = { cni: "none" };
      config.addons = { manifests: { cni: { objects, timeout } } };
    });
    await lab.up();
    expect(await isReady()).toBe(true);
    expect(await field("deployment web", ".status.readyReplicas")).toBe("1");
  });

  test("the API server accepts our objects with strict validation", async () => {
    await lab.kubectl("create", "namespace", "metallb-system");
    const objects = (await generatedObjects(lab)).filter((one) => !isCustom(one));
    expect(objects.length).toBeGreaterThan(15);
    expect(await validate(objects)).toHaveLength(objects.length);
  });

  test.skipIf(!upstreamCrds)("and our custom resources, against the CRDs in K3S_TEST_CRDS", async () => {
    await lab.kubectl("apply", "--server-side", "--force-conflicts", "-f", upstreamCrds);
    await lab.kubectl("wait", "--for=condition=Established", "crd", "--all");
    const objects = (await generatedObjects(lab)).filter(isCustom);
    expect(new Set(objects.map(({ kind }) => kind)).size).toBe(7);
    expect(await validate(objects)).toHaveLength(objects.length);
    const misspelt = { ...objects[0], spec: { ...objects[0].spec, misspelt: true } };
    await expect(validate([misspelt])).rejects.toThrow("misspelt");
  });

  test("another CNI is refused, and destroy leaves nothing of this one", async () => {
    await lab.configure((config) => (config.network = { cni: "flannel" }));
    expect(await failedUp(lab)).toContain("network.cni");
    await lab.destroy();
    expect(differences(blank, await lab.snapshot("server1"))).toEqual([]);
  });

  test("Calico's manifest gets the cluster's range, and up fails while a node has no WireGuard key", async () => {
    const files = await saveManifest(lab, "calico.yaml", [...CALICO_CRDS, cniDaemonSet("calico-node", "kube-system")]);
    await lab.configure((config) => {
      config.network = { cni: "calico", calico: { install: "manifest", files, timeout } };
      delete config.addons;
    });
    await lab.up();
    expect(await isReady()).toBe(true);
    const range = '.spec.template.spec.containers[0].env[?(@.name=="CALICO_IPV4POOL_CIDR")].value';
    expect(await field("daemonset calico-node -n kube-system", range)).toBe("10.42.0.0/16");

    await lab.configure((config) => (Object.assign(config, { startTimeout: 10 }).network.encryption = true));
    expect(await failedUp(lab)).toContain("traffic is not encrypted on server1 (IPv4)");
    expect(await field("felixconfiguration default", ".spec.wireguardEnabled")).toBe("true");
    await lab.kubectl("annotate", "node", "server1", "projectcalico.org/WireguardPublicKey=AAAA");
    await lab.configure((config) => delete config.startTimeout);
  });

  test("changing to the operator waits for its migration, and deletes no allocation", async () => {
    await lab.kubectl(
      "create",
      "-f",
      await saveManifest(lab, "block.yaml", [object("crd.projectcalico.org/v1", "IPAMBlock", "one")]),
    );
    const status = object("operator.tigera.io/v1", "TigeraStatus", "calico", undefined, {
      status: { conditions: [{ type: "Available", status: "True" }] },
    });
    const shown =
      "{ apiVersion: v1, kind: ConfigMap, metadata: { name: shown }, data: { installation: {{ .Values.installation | toJson | quote }} } }";
    const repository = await serveChart(lab, "tigera-operator", "v3.32.1", [status], shown);
    const files = await saveManifest(lab, "crds.yaml", CALICO_CRDS);
    await lab.configure(({ network }) => (network.calico = { install: "operator", files, repository, timeout }));
    // The operator's part: once it runs, it removes the manifest's DaemonSet.
    const migrate =
      "export HOME=/tmp; k3s kubectl get configmap shown -n tigera-operator && k3s kubectl delete daemonset calico-node -n kube-system";
    await Promise.all([lab.up(), eventually(() => lab.exec("server1", migrate), { interval: 2000 })]);

    expect(await field("configmap shown -n tigera-operator", ".data.installation")).toMatch(/^(\{\}|null)$/);
    expect(await field("ipamblock one", ".metadata.name")).toBe("one");
    await lab.configure(({ network }) => (network.calico = { install: "manifest", files }));
    expect(await failedUp(lab)).toContain("cannot go back");
    await lab.destroy();
  });

  test("Cilium's chart makes the node Ready, and destroy removes its links and rules", async () => {
    const repository = await serveChart(lab, "cilium", "1.20.0", [cniDaemonSet("cilium", "kube-system")]);
    await lab.configure(
      (config) => (config.network = { cni: "cilium", cilium: { repository, timeout, kubeProxyReplacement: true } }),
    );
    await lab.up();
    expect(await isReady()).toBe(true);
    await lab.exec("server1", "ip link add cilium_host type veth peer name cilium_net && iptables -N CILIUM_INPUT");
    await lab.destroy();
    expect(differences(blank, await lab.snapshot("server1"))).toEqual([]);
  });
});
