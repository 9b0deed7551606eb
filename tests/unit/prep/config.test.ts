import { describe, expect, test } from "vitest";
import { planNode } from "../../../components/plan";
import { parseCluster } from "../../../config/parse";
import { deploy } from "../../graph/mocks";

const withPrep = (prep, own = {}, rest = {}) => ({
  version: "v1.34.3",
  prep,
  nodes: { cp1: { host: "192.0.2.11", role: "server", prep: own } },
  ...rest,
});

test.each([
  [{ sysctl: { "kernel.panic": 5 } }, /prep.sysctl\["kernel.panic"\]: is 5, but Kubernetes requires 10/],
  [{ sysctl: { "net/ipv4/ip_forward": false } }, /is 0, but Kubernetes requires 1/],
  [{ sysctlMin: { "vm.overcommit_memory": 2 } }, /requires 1/],
  [{ sysctlMin: { "fs.file-max": "many" } }, /a whole number/],
  [{ sysctl: { "vm.//.etc": 1 } }, /not a sysctl key/],
  [{ sysctl: { "vm.swappiness": "1\nkernel.panic=1" } }, /single line/],
  [{ packages: ["--force"] }, /a package name/],
  [{ files: [{ path: "/etc/a", content: "a", source: "b" }] }, /both content and source/],
  [{ files: [{ path: "/etc/a", source: "no-such-file" }] }, /there is no file .*no-such-file/],
  [{ files: [{ path: "/etc/a", source: "package.json/below" }] }, /there is no file/],
  [{ files: [{ path: "/etc/a", content: "a".repeat(2 ** 20 + 1) }] }, /larger than 1 MiB/],
  [{ files: [{ path: "/etc/a" }] }, /needs content or source/],
  [{ files: [{ path: "/etc/a", content: "a", mode: 420 }] }, /in quotes/],
  [{ files: ["a", "b"].map((content) => ({ path: "/etc/a", content })) }, /a second time/],
  [{ files: [{ path: "/etc/rancher/k3s/config.yaml", content: "a" }] }, /by k3s-pulumi itself/],
  [{ services: ["k3s"] }, /by k3s-pulumi itself/],
])("mistake %# is refused", (prep, message) => {
  expect(() => parseCluster(withPrep(prep))).toThrow(message);
});

describe("a path has one owner", () => {
  const fileAt = (path) => ({ files: [{ path, content: "mine" }] });
  const pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
  const features = {
    registries: { configs: { "registry.example.com": { tls: { ca: pem } } } },
    proxy: { http: "http://proxy.example.com:3128" },
    oidc: { issuerUrl: "https://login.example.com", clientId: "k3s", ca: pem },
    audit: { enabled: true },
    hooks: { beforeRemoval: "true" },
    dns: { upstreams: ["192.0.2.53"] },
  };

  test.each([
    ["/etc/rancher/k3s/config.yaml", "use k3s:serverConfig"],
    ["/etc/rancher/k3s/config.yaml.d/20-labels.yaml", "use k3s:nodes.cp1.labels"],
    ["/etc/rancher/k3s/registries.yaml", "use k3s:registries"],
    ["/etc/systemd/system/k3s.service", "use a drop-in"],
    ["/etc/systemd/system/k3s.service.env", "use k3s:proxy"],
    ["/usr/local/bin/k3s", "use k3s:version"],
    ["/var/lib/k3s-pulumi/ledger.json", "choose another path"],
  ])("%s is refused, with: %s", (path, advice) => {
    expect(() => parseCluster(withPrep(fileAt(path), {}, features))).toThrow(advice);
    expect(() => parseCluster(withPrep({}, fileAt(path), features))).toThrow("nodes.cp1.prep.files");
  });

  test("so is every file that a feature needs", () => {
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "web" }, spec: { containers: [] } };
    const nodes = { cp1: { host: "192.0.2.11", role: "server", staticPods: { web: pod } } };
    const cluster = parseCluster(withPrep({}, {}, { ...features, nodes }));
    const paths = Object.keys(planNode(cluster, cluster.nodes[0]).needs.files);
    expect(paths.length).toBeGreaterThanOrEqual(7);
    for (const path of paths)
      expect(() => parseCluster(withPrep(fileAt(path), {}, { ...features, nodes })), path).toThrow("and use k3s:");
  });

  test.each(["/etc/rancher/k3s/registries.yaml", "/etc/systemd/system/k3s.service.env"])(
    "%s is the user's while no feature writes it",
    (path) => expect(parseCluster(withPrep(fileAt(path))).nodes[0].prep.files).toHaveLength(1),
  );
});

test("IPv6 cannot be switched off under an IPv6 cluster", () => {
  const network = { podCidr: "10.42.0.0/16,fd00:42::/56", serviceCidr: "10.43.0.0/16,fd00:43::/112" };
  expect(() => parseCluster(withPrep({}, { disableIpv6: true }, { network }))).toThrow(
    /nodes.cp1.prep.disableIpv6: cannot/,
  );
});

test("a node's settings go over the cluster's, and lists add up", () => {
  const file = (path, content) => ({ path, content });
  const shared = {
    swap: "keep",
    reboot: "auto",
    packages: "jq",
    sysctl: { "vm/swappiness": 1 },
    files: [file("/a", "1"), file("/b", "b")],
  };
  const own = { reboot: "never", packages: ["git", "jq"], sysctl: { "vm.swappiness": 2 }, files: [file("/a", "2")] };
  const { prep } = parseCluster(withPrep(shared, own)).nodes[0];
  expect(prep).toMatchObject({
    swap: "keep",
    reboot: "never",
    packages: ["jq", "git"],
    files: [file("/b", "b"), file("/a", "2")],
  });
  expect(prep.sysctl).toEqual({ "vm.swappiness": "2" });
});

describe("resources", () => {
  test("nothing runs beside a reboot, and modules come before sysctls", async () => {
    const graph = await deploy();
    const order = [
      ["Swap", "System"],
      ["RcLocal", "System"],
      ["System", "Sysctls"],
      ["Sysctls", "Install"],
    ];
    for (const [first, then] of order) expect(graph.waitsFor(graph.one(then), graph.one(first)), then).toBe(true);
  });

  test("k3s leaves the conntrack limit alone only while we set it", async () => {
    const argumentsOf = async (args) => (await deploy(args)).one("Install").inputs.config["kube-proxy-arg"];
    expect(await argumentsOf({})).toEqual(["conntrack-max-per-core=0"]);
    expect(await argumentsOf({ prep: { sysctlMin: { "net.netfilter.nf_conntrack_max": 0 } } })).toBeUndefined();
    expect(await argumentsOf({ serverConfig: { "kube-proxy-arg": ["conntrack-min=5"] } })).toEqual(["conntrack-min=5"]);
  });

  test("an exact value replaces the floor, and swap can be kept", async () => {
    const graph = await deploy({ prep: { sysctl: { "net.core.somaxconn": 1024 }, swap: "keep" } });
    const { floors, exact } = graph.one("Sysctls").inputs;
    expect([floors["net.core.somaxconn"], exact["net.core.somaxconn"]]).toEqual([undefined, "1024"]);
    expect(graph.all("Swap")).toEqual([]);
  });

  test("the hash of a secret file is secret wherever it goes", async () => {
    const files = [
      { path: "/key", content: "1234", secret: true, restarts: true },
      { path: "/plain", content: "text" },
    ];
    const graph = await deploy({ prep: { files } });
    expect(graph.one("System").secrets.sort()).toEqual(["__contents./key", "files./key.sha256"]);
    expect(Object.keys(graph.one("Install").inputs.restartOn)).toEqual(["/key"]);
    expect(graph.one("Install").secrets).toContain("restartOn./key");
  });
});
