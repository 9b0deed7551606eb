import { describe, expect, test } from "vitest";
import { parseCluster } from "../../../config/parse";
import { agent, minimal, mistakesIn, server } from "./mistakes";

const stack = (groups, w1 = {}, more = {}) => ({
  ...minimal,
  groups,
  nodes: { cp1: server, w1: { ...agent, ...w1 } },
  ...more,
});
const resolved = (...args: Parameters<typeof stack>) => parseCluster(stack(...args)).nodes[1];

describe("merging", () => {
  test("goes from the cluster over the role's group and the listed groups to the node", () => {
    const layer = (name, ...keys) => ({ prep: { sysctl: Object.fromEntries(keys.map((key) => [`vm.${key}`, name])) } });
    const groups = {
      a: layer("a", "d", "e"),
      b: layer("b", "c", "d", "e"),
      agent: layer("role", "b", "c", "d", "e"),
      server: layer("other role", "a", "z"),
    };
    const node = resolved(groups, { groups: ["b", "a"], ...layer("node", "e") }, layer("cluster", "a", "b", "c"));
    expect(node.prep.sysctl).toEqual({ "vm.a": "cluster", "vm.b": "role", "vm.c": "b", "vm.d": "a", "vm.e": "node" });
    expect(node.groups).toEqual(["agent", "b", "a"]);
  });

  test("gives the same node whether a setting is written in a group or on the node", () => {
    const settings = {
      labels: { a: "b" },
      taints: ["a=b:NoSchedule"],
      interface: "eth1",
      version: "v1.33.7+k3s3",
      paused: true,
      ssh: { user: "ops", privateKeyFile: "key" },
      prep: { packages: ["jq"], swap: "keep", files: [{ path: "/etc/a", content: "a" }] },
      config: { "kubelet-arg": ["v=2"] },
      runtime: "docker",
      reserved: { kube: { cpu: "1" } },
      hooks: { afterInstall: "true" },
      preflight: { waive: ["memory"] },
      staticPods: { a: "a.yaml" },
    };
    const shared = {
      ssh: { privateKey: "text" },
      reserved: { kube: { pid: 5 } },
      agentConfig: { "kubelet-arg": "a=1" },
    };
    const { layers, groups, ...own } = resolved({}, settings, shared);
    expect(resolved({ g: settings }, { groups: "g" }, shared)).toEqual({
      ...own,
      layers: expect.any(Array),
      groups: ["agent", "g"],
    });
    expect(own).toMatchObject({
      paused: true,
      reserved: { kube: { cpu: "1", pid: 5 } },
      flags: { "kubelet-arg": ["a=1", "v=2"] },
    });
    expect(own.ssh).not.toHaveProperty("privateKey");
  });

  test("replaces a taint with the same key and effect, and a switch that is given", () => {
    const g = { paused: true, taints: ["a=1:NoSchedule", "a=1:NoExecute"] };
    expect(resolved({ g }, { groups: "g", paused: false, taints: "a:NoSchedule" })).toMatchObject({
      paused: false,
      taints: ["a=1:NoExecute", "a:NoSchedule"],
    });
  });

  test("takes the role from a group, and then applies the role's group", () => {
    const groups = { control: { role: "server" }, server: { labels: { a: "b" } } };
    const [node] = parseCluster({ ...minimal, groups, nodes: { cp1: { host: "a", groups: "control" } } }).nodes;
    expect(node).toMatchObject({ role: "server", labels: { a: "b" }, groups: ["server", "control"] });
  });

  test("reaches the members of a pool, and the user of their machines", () => {
    const machines = { create: "vm", hypervisors: "pve", firstId: 200, addresses: "dhcp" };
    const proxmox = {
      endpoint: "pve",
      password: "p",
      defaults: { image: "https://example.com/a.qcow2", keys: ["ssh-ed25519 AAAA"] },
      pools: { x: { count: 2, groups: "g", proxmox: machines } },
    };
    const input = (g) => stack({ g: { role: "agent", ...g } }, {}, { proxmox });
    expect(parseCluster(input({ ssh: { user: "ops" } })).nodes[3]).toMatchObject({ name: "x-2", ssh: { user: "ops" } });
    expect(mistakesIn(stack({ h: {} }, {}, { proxmox }))).toContainEqual(
      expect.stringMatching(/^k3s:proxmox.pools.x.groups: lists g/),
    );
  });
});

describe("unset", () => {
  const g = {
    labels: { "example.com/a": "1", "example.com/a.b": "2" },
    taints: ["a=1:NoSchedule", "b:NoSchedule"],
    prep: { services: ["iscsid"], sysctl: { "vm/swappiness": 1 } },
    version: "v1.33.7+k3s3",
  };
  const cluster = {
    ssh: { proxyJump: "bastion" },
    hooks: { afterInstall: "true" },
    agentConfig: { "kubelet-arg": ["max-pods=5", "v=2"], debug: true },
    prep: { packages: ["a", "b"], files: [{ path: "/etc/a.conf", content: "a" }] },
  };

  test.each([
    ["labels.example.com/a", (node) => node.labels, { "example.com/a.b": "2" }],
    ["labels", (node) => node.labels, {}],
    ["taints.a", (node) => node.taints, ["b:NoSchedule"]],
    ["taints.b:NoSchedule", (node) => node.taints, ["a=1:NoSchedule"]],
    ["prep.packages.a", (node) => node.prep.packages, ["b"]],
    ["prep", (node) => node.prep.packages, []],
    ["prep.services.iscsid", (node) => node.prep.services, []],
    ["prep.sysctl.vm.swappiness", (node) => node.prep.sysctl, {}],
    ["prep.files./etc/a.conf", (node) => node.prep.files, []],
    ["config.kubelet-arg.max-pods", (node) => node.flags, { "kubelet-arg": ["v=2"], debug: true }],
    ["config.kubelet-arg", (node) => node.flags, { debug: true }],
    ["ssh.proxyJump", (node) => node.ssh, { host: agent.host }],
    ["hooks.afterInstall", (node) => node.hooks, {}],
    ["version", (node) => node.version, minimal.version],
  ])("takes away %s", (unset, pick, left) => {
    expect(pick(resolved({ g }, { groups: "g" }, cluster))).not.toEqual(left);
    expect(pick(resolved({ g }, { groups: "g", unset }, cluster))).toEqual(left);
  });

  test("leaves what is beside it or later, and other nodes", () => {
    const groups = { a: { unset: "prep.packages", prep: { packages: "c" } }, b: { prep: { packages: "a" } } };
    const { nodes } = parseCluster(stack(groups, { groups: ["a", "b"] }, cluster));
    expect(nodes.map((node) => node.prep.packages)).toEqual([
      ["a", "b"],
      ["c", "a"],
    ]);
  });
});

describe("a mistake is reported once, where it was written", () => {
  const inGroup = (g, more = {}) => ({
    ...minimal,
    groups: { g },
    nodes: { cp1: server, w1: { ...agent, groups: "g" }, w2: { host: "w2", role: "agent", groups: "g" } },
    ...more,
  });
  const onServer = (more) => ({
    ...minimal,
    serverConfig: { "disable-helm-controller": true },
    nodes: { cp1: { ...server, ...more } },
  });

  // prettier-ignore
  test.each([
    [stack({ storage: {} }, { groups: "storgae" }), "nodes.w1.groups", 'did you mean "storage"?'],
    [stack({}, { groups: "constructor" }), "nodes.w1.groups", "not in k3s:groups"],
    [stack({}, { groups: "server" }), "nodes.w1.groups", "applies by role"],
    [stack({ g: {} }, { groups: "g", role: undefined }), "nodes.w1.role", "is required"],
    [stack({ g: { role: "boss" } }, { groups: "g", role: undefined }), "groups.g.role", "must be one of"],
    [stack({ w1: {} }), "groups.w1", "name of a node"],
    [stack({ agent: { role: "server" } }), "groups.agent.role", "has no effect"],
    [stack({ unused: { prep: { files: [{ path: "/a" }] } } }), 'groups.unused.prep.files[0]', "needs content"],
    [inGroup("text"), "groups.g", "must be a map"],
    [inGroup({ host: "a" }), "groups.g.host", "one machine"],
    [inGroup({ ssh: { hostKey: "ssh-ed25519 AAAA" } }), "groups.g.ssh.hostKey", "one machine"],
    [inGroup({ groups: "h" }), "groups.g.groups", "do not nest"],
    [inGroup({ version: "v1.35.0+k3s1" }), "groups.g.version", "newer"],
    [inGroup({ config: { "tls-san": "a" } }), "groups.g.config.tls-san", "for servers only"],
    [inGroup({ prep: { sysctl: { "net/ipv4/ip_forward": 0 } } }), 'groups.g.prep.sysctl["net/ipv4/ip_forward"]', "requires 1"],
    [inGroup({ prep: { files: [{ path: "/usr/local/bin/k3s", content: "a" }] } }), 'groups.g.prep.files[0]', "itself"],
    [inGroup({ unset: "prep.packages.htpo" }, { prep: { packages: "htop" } }), "groups.g.unset", '"prep.packages.htop"?'],
    [onServer({ unset: "config" }), "nodes.cp1.unset", "same on all servers"],
  ])("%#", (input, path, message) => {
    const mistakes = mistakesIn(input);
    expect(mistakes).toEqual([expect.stringContaining(message)]);
    expect(mistakes[0].split(": ")[0]).toBe(`k3s:${path}`);
  });
});
