import { describe, expect, test } from "vitest";
import { deployedCluster } from "../../../cli/verify";
import { kubeNode } from "../../../providers/kubernetes/objects";
import { peersOf, planChecks, probeImage } from "../../../providers/procedures/verify/plan";
import { chooseClass } from "../../../providers/procedures/verify/storage";

const listed = (name, config = {}, more = {}) => ({
  node: { cluster: "one", name, ssh: { host: name }, ...more },
  role: name.startsWith("cp") ? ("server" as const) : ("agent" as const),
  datastore: "etcd" as const,
  config,
});

const planOf = (config, more = {}) =>
  planChecks({ nodes: [listed("cp1", config)], upstreams: [], addons: [], ...more });

describe("what is checked", () => {
  test.each([
    [{}, { packaged: ["coredns", "traefik", "metrics-server", "local-storage"], clusterDns: true, upstreamDns: false }],
    [{ disable: ["traefik,metrics-server", "local-storage"] }, { packaged: ["coredns"] }],
    [{ "disable-helm-controller": true }, { packaged: ["coredns", "metrics-server", "local-storage"] }],
    [{ disable: "coredns" }, { clusterDns: false }],
    [{ disable: ["coredns"], "kubelet-arg": ["cluster-dns="] }, { clusterDns: false }],
    [{ disable: ["coredns"], "kubelet-arg": ["cluster-dns=192.0.2.53"] }, { clusterDns: true }],
    [{ "resolv-conf": "/etc/upstream.conf" }, { upstreamDns: true }],
    [{ "disable-kube-proxy": true }, { kubeProxy: false }],
    [
      { "https-listen-port": 7443, "cluster-domain": "k8s.test" },
      { apiPort: 7443, domain: "k8s.test" },
    ],
  ])("with %j", (config, expected) => expect(planOf(config)).toMatchObject(expected));

  test("a paused node is left out, and a name to look up switches the upstream check on", () => {
    const plan = planOf({}, { nodes: [listed("cp1"), listed("w1", {}, { paused: true })], lookup: "example.org" });
    expect([plan.nodes.map(({ node }) => node.name), plan.upstreamDns]).toEqual([["cp1"], true]);
  });
});

test.each([
  [1, 0],
  [2, 1],
  [6, 5],
  [7, 3],
  [100, 3],
])("each of %i nodes tries %i others, and is tried by as many", (size, others) => {
  const all = Array.from({ length: size }, (_, index) => index);
  const peers = all.map((own) => new Set(peersOf(all, own).filter((other) => other !== own)));
  for (const own of all)
    expect([peers[own].size, peers.filter((set) => set.has(own)).length]).toEqual([others, others]);
});

describe("the probes' image", () => {
  const [older, newer] = ["1.36.1", "1.37.0"].map((tag) => `docker.io/rancher/mirrored-library-busybox:${tag}`);
  const plain = "docker.io/library/busybox:1.37";

  test.each([
    ["is the setting", { image: "example.com/box:1" }, [[newer]], "example.com/box:1"],
    ["is the one of k3s's that most nodes have", {}, [[older, newer], [newer, plain], [plain]], newer],
    ["is k3s's older one where that is all there is", {}, [[older]], older],
    ["is else a plain busybox that is there", {}, [[plain]], plain],
    ["is never one with the old nslookup", {}, [["docker.io/library/busybox:1.28"]], newer.replace("docker.io/", "")],
    ["comes from k3s's own registry", { registry: "r.test/" }, [[]], newer.replace("docker.io", "r.test")],
  ])("%s", (_title, settings, images, expected) => {
    const nodes = images.map((names) => kubeNode.parse({ metadata: { name: "n" }, status: { images: [{ names }] } }));
    expect(probeImage({ registry: "", ...settings }, nodes)).toBe(expected);
  });
});

describe("the storage check", () => {
  const annotations = { "storageclass.kubernetes.io/is-default-class": "true" };
  const kind = (name, year = 2025, provisioner = "a.test/disk") => ({
    metadata: { name, annotations, creationTimestamp: `${year}-01-01T00:00:00Z` },
    provisioner,
  });
  const volume = (storageClassName, claimRef?) => ({
    metadata: { name: "photos" },
    spec: { storageClassName, claimRef },
  });

  test.each([
    ["fails without k3s's class", ["local-storage"], [], [], { status: "failed" }],
    ["is skipped when that is off", [], [], [], { status: "skipped" }],
    ["uses another default", [], [kind("fast")], [volume("slow"), volume("fast", {})], { metadata: { name: "fast" } }],
    ["uses the newest default", [], [kind("old"), kind("new", 2026)], [], { metadata: { name: "new" } }],
    ["never takes a user's volume", [], [kind("fast")], [volume("fast")], { summary: expect.stringMatching("photos") }],
    ["needs a provisioner", [], [kind("own", 2025, "kubernetes.io/no-provisioner")], [], { status: "skipped" }],
  ])("%s", (_title, packaged, classes, volumes, expected) => {
    expect(chooseClass({ packaged }, classes, volumes)).toMatchObject(expected);
  });
});

describe("the command reads from the state", () => {
  const resource = (type, name, more = {}, parent = "k3s:index:Cluster$") => ({
    urn: `urn:pulumi:prod::infra::${parent}${type}::${name}`,
    type,
    ...more,
  });
  const install = (name, cluster, floatingAddresses) =>
    resource("pulumi-nodejs:dynamic/k3s:Install", `${name}-cp1`, {
      inputs: { node: { cluster, name: "cp1" }, teardown: { floatingAddresses } },
    });
  const state = [
    resource("pulumi:pulumi:Stack", "infra-prod", { outputs: { apiEndpoint: "https://192.0.2.10:6443" } }, ""),
    install("east", "one", ["192.0.2.10"]),
    resource("kubernetes:apps/v1:Deployment", "east:web", { id: "default/web" }),
    resource("kubernetes:helm.sh/v3:Release", "east:shop/db", { id: "shop/db" }),
    resource("kubernetes:apps/v1:Deployment", "east:own", { id: "default/own" }, ""),
  ];
  const files = { "/etc/rancher/k3s/resolv.conf": { content: "nameserver 192.0.2.53\nnameserver 2001:db8::53\n" } };
  const nodes = [{ ...listed("cp1"), version: "v1.34.3+k3s1", files }];
  const own = {
    vip: "192.0.2.10",
    upstreams: ["192.0.2.53", "2001:db8::53"],
    addons: ["Deployment/default/web", "Release/shop/db"],
  };

  test("the endpoint, the VIP, the upstreams and the addons", () => {
    expect(deployedCluster(nodes, state)).toMatchObject({ ...own, apiEndpoint: "https://192.0.2.10:6443" });
  });

  test("and nothing of another cluster in the stack", () => {
    const west = [install("west", "two", ["192.0.2.20"]), resource("kubernetes:apps/v1:DaemonSet", "west:log")];
    expect(deployedCluster(nodes, [...west, ...state])).toMatchObject({ ...own, apiEndpoint: undefined });
  });
});
