import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseCluster } from "../../../config/parse";
import { agent, minimal, mistakesIn, server } from "./mistakes";

const cp1 = (more) => ({ nodes: { cp1: { ...server, ...more } } });
const w1 = (more) => ({ nodes: { cp1: server, w1: { ...agent, ...more } } });
const many = (count, role = "server") =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`${role}${i}`, { host: `${role}${i}.example`, role }]));
const threeNodes = { cp1: server, ...many(2, "agent") };

describe("one mistake gives one line", () => {
  // prettier-ignore
  test.each([
    [{ version: undefined }, "version", "is required"],
    [{ version: "" }, "version", "is required"],
    [{ version: 1.3 }, "version", "YAML reads an unquoted 1.30 as 1.3"],
    [{ version: "1.3" }, "version", "YAML reads an unquoted 1.30 as 1.3"],
    [{ version: "stable" }, "version", "not a k3s version"],
    [{ version: undefined, verison: "1.34.3" }, "verison", 'did you mean "version"'],
    [{ nodes: undefined, node: { cp1: server } }, "node", 'did you mean "nodes"'],
    [{ extra_server_args: "--debug" }, "extra_server_args", "use k3s:serverConfig"],
    [{ "ssh.user": "ops" }, '["ssh.user"]', "put user under ssh"],
    [{ ssh: { become: "pbrun" } }, "ssh.become", "sudo, doas, su"],
    [{ ssh: { port: 70000 } }, "ssh.port", "from 1 to 65535"],
    [{ ssh: { port: 1e30 } }, "ssh.port", "from 1 to 65535"],
    [{ ssh: { hostKey: "SHA256:abc" } }, "ssh.hostKey", "fingerprint"],
    [{ ssh: "ops" }, "ssh", "must be a map"],
    [{ protect: "maybe" }, "protect", "true or false"],
    [{ nodes: {} }, "nodes", "has no server"],
    [{ nodes: { w1: agent } }, "nodes", "has no server"],
    [{ nodes: [server] }, "nodes", "must be a map"],
    [{ nodes: many(2) }, "nodes", "allowEvenServers"],
    [{ nodes: many(3), datastore: "sqlite" }, "nodes", "SQLite allows only one"],
    [{ datastore: { endpoint: "postgres://k3s:a/b@db/k3s" } }, "datastore.endpoint", "percent-encode"],
    [{ nodes: many(5001) }, "nodes", "the limit is 5000"],
    [{ nodes: { CP_1: server } }, "nodes.CP_1", "not a node name"],
    [{ nodes: { ["a".repeat(64)]: server } }, `nodes.${"a".repeat(64)}`, "up to 63"],
    [{ nodes: { cp1: "192.0.2.11" } }, "nodes.cp1", "must be a map"],
    [cp1({ role: "boss" }), "nodes.cp1.role", "server, agent"],
    [cp1({ role: undefined }), "nodes.cp1.role", "is required"],
    [{ nodes: { cp1: { host: "a", rol: "server" } } }, "nodes.cp1.rol", 'did you mean "role"'],
    [{ nodes: { cp1: { hots: "a", role: "server" } } }, "nodes.cp1.hots", 'did you mean "host"'],
    [cp1({ host: null }), "nodes.cp1.host", "is required"],
    [cp1({ host: "192.0.2.300" }), "nodes.cp1.host", "not an address"],
    [cp1({ host: "-oProxyCommand=x" }), "nodes.cp1.host", "not an address"],
    [cp1({ labels: { tier: 1.3 } }), "nodes.cp1.labels.tier", "put it in quotes"],
    [cp1({ labels: { tier: 2 ** 64 } }), "nodes.cp1.labels.tier", "put it in quotes"],
    [cp1({ labels: { "a b": "c" } }), 'nodes.cp1.labels["a b"]', "not a label name"],
    [cp1({ taints: "gpu" }), "nodes.cp1.taints[0]", "key=value:NoSchedule"],
    [cp1({ taints: [{ key: "gpu" }] }), "nodes.cp1.taints[0].effect", "is required"],
    [w1({ host: "root@192.0.2.11:22" }), "nodes.w1.host", "also the host of cp1"],
    [{ nodes: { a: { ...server, host: "Box.example." }, b: { ...agent, host: "box.example" } } }, "nodes.b.host", "of a"],
    [{ nodes: { a: { ...server, host: "2001:db8::1" }, b: { ...agent, host: "2001:DB8:0::1" } } }, "nodes.b.host", "of a"],
    [w1({ version: "1.35.0" }), "nodes.w1.version", "newer than k3s:version"],
    [{ version: "1.20.15" }, "version", "must be v1.21.0+k3s1 or later"],
    [w1({ host: "10.42.0.9" }), "nodes.w1.host", "inside k3s:network.podCidr"],
    [w1({ address: "10.43.0.9" }), "nodes.w1.address", "inside k3s:network.serviceCidr"],
    [{ network: { serviceCidr: "10.42.128.0/20" } }, "network.serviceCidr", "overlaps k3s:network.podCidr"],
    [{ network: { podCidr: "10.44.0.1/16" } }, "network.podCidr[0]", "write 10.44.0.0/16"],
    [{ network: { podCidr: "10.44.0.0/16,10.45.0.0/16" } }, "network.podCidr", "one IPv4 and one IPv6"],
    [{ network: { podCidr: "10.44.0.0/16,fd00::/56" } }, "network.serviceCidr", "IPv4 then IPv6"],
    [{ nodes: threeNodes, network: { podCidr: "10.44.0.0/23" } }, "network.podCidr", "room for 2 nodes"],
    [w1({ config: { "kubelet-arg": "max-pods=300" } }), "network.podCidr", "w1 has max-pods 300"],
    [{ agentConfig: { "tls-san": "a" } }, "agentConfig.tls-san", "for servers only"],
    [w1({ config: { disable: "traefik" } }), "nodes.w1.config.disable", "for servers only"],
    [{ agentConfig: { "kubelet-args": "a=b" } }, "agentConfig.kubelet-args", 'did you mean "kubelet-arg"'],
    [{ agentConfig: { constructor: "a" } }, "agentConfig.constructor", "not a k3s flag"],
    [{ serverConfig: { "--disable": "traefik" } }, 'serverConfig["--disable"]', "no leading dashes"],
    [{ serverConfig: { "cluster-init": true } }, "serverConfig.cluster-init", "use k3s:datastore"],
    [{ serverConfig: { "pause-image": ["a"] } }, "serverConfig.pause-image", "must be text"],
    [{ serverConfig: { "write-kubeconfig-mode": 420 } }, "serverConfig.write-kubeconfig-mode", "as the number 420"],
    [cp1({ config: { "secrets-encryption": true } }), "nodes.cp1.config.secrets-encryption", "the same on all servers"],
  ])("%#", (change, path, gist) => {
    const lines = mistakesIn({ ...minimal, ...change });
    expect(lines).toEqual([expect.stringContaining(gist)]);
    expect(lines[0].split(": ")[0]).toBe(`k3s:${path}`);
  });
});

const pathsIn = (change) => mistakesIn({ ...minimal, ...change }).map((line) => line.slice(4).split(": ")[0]);

// prettier-ignore
test.each([
  [{ version: "new", ...w1({ version: "1.35.0" }) }, "version"],
  [{ network: { podCidr: "10.50.0.0/33" }, ...w1({ host: "10.42.0.9" }) }, "network.podCidr[0]"],
  [{ netwrok: { podCidr: "10.50.0.0/16" }, ...w1({ host: "10.42.0.9" }) }, "netwrok"],
  [{ network: { cni: "calicoo", podCidr: "10.44.0.0/24" }, nodes: threeNodes }, "network.cni"],
  [{ datastore: { allowEvenServers: "sure" }, nodes: many(2) }, "datastore.allowEvenServers"],
  [{ nodes: { ...many(2), cp1: { ...server, role: "sever", config: { disable: "a" } } } }, "nodes.cp1.role"],
  [w1({ host: server.host, ssh: { port: "x" } }), "nodes.w1.ssh.port"],
])("what follows from a mistake is not reported: %#", (change, path) => {
  expect(pathsIn(change)).toEqual([path]);
});

test("every mistake is in one report", () => {
  const paths = pathsIn({
    version: undefined,
    colour: "red",
    agentConfig: { disable: "traefik", nonsense: 1 },
    nodes: {
      Bad: { host: "a b", role: "agent" },
      cp1: { ...server, taints: ["a", "b"] },
      empty: null,
      w1: { host: server.host },
      w2: { host: "10.42.0.1", role: "agent" },
    },
  });
  expect(paths.sort()).toEqual([
    "agentConfig.disable",
    "agentConfig.nonsense",
    "colour",
    "nodes.Bad",
    "nodes.Bad.host",
    "nodes.cp1.taints[0]",
    "nodes.cp1.taints[1]",
    "nodes.empty.host",
    "nodes.empty.role",
    "nodes.w1.host",
    "nodes.w1.role",
    "nodes.w2.host",
    "version",
  ]);
});

test.each([
  { nodes: many(2), datastore: { allowEvenServers: true } },
  { nodes: many(2), datastore: { endpoint: "postgres://db/k3s" } },
  { datastore: { endpoint: "postgres://k3s:a%2Fb@:$!@[2001:db8::1]:5432/k3s?sslmode=disable" } },
  { datastore: { endpoint: "postgresql://k3s@db1:5432,db2:5432/k3s" } },
  { datastore: { endpoint: "postgres://[2001:db8::a]/k3s" } },
  { datastore: { endpoint: "mysql://k3s:a/b #@tcp(db:3306)/k3s" } },
  { nodes: threeNodes, network: { podCidr: "10.44.0.0/23", cni: "calico" } },
  { nodes: threeNodes, network: { podCidr: "10.44.0.0/23", cni: "none" } },
  { serverConfig: { "kubelet-arg": "max-pods=300", "kube-controller-manager-arg": "node-cidr-mask-size=23" } },
  w1({ host: `${server.host}:2222` }),
])("the advised fix is accepted: %#", (change) => {
  expect(pathsIn(change)).toEqual([]);
});

test.each([
  { token: "hunter2\nx" },
  { token: "K10hunter2" },
  { ssh: { sudoPassword: "hunter2\nx", privateKey: ["hunter2"], hostKey: "hunter2", user: "hunter2 x" } },
  { datastore: { endpoint: "postgres://k3s:hunter2@db\n" } },
  ...["/", "#", "?", " ", "%", "^"].map((sign) => ({ datastore: { endpoint: `postgres://k3s:hunter2${sign}x@db` } })),
  { serverConfig: { "agent-token": { a: "hunter2" }, token: "hunter2" } },
  cp1({ host: "ops:hunter2@192.0.2.11" }),
])("no message repeats a value that may be a secret: %#", (change) => {
  expect(() => parseCluster({ ...minimal, ...change })).toThrow(/The configuration has/);
  expect(mistakesIn({ ...minimal, ...change }).join()).not.toContain("hunter2");
});

test("any value in any place is accepted or explained", () => {
  const top = fc.constantFrom("version", "nodes", "ssh", "prep", "serverConfig", "network", "datastore", "addons");
  const inNode = fc.constantFrom("host", "role", "labels", "taints", "address", "config", "ssh", "prep");
  fc.assert(
    fc.property(top, inNode, fc.jsonValue(), fc.jsonValue(), (key, nodeKey, value, nodeValue) => {
      const lines = mistakesIn({ ...minimal, ...cp1({ [nodeKey]: nodeValue }), [key]: value });
      expect(lines.join("\n")).not.toContain("Invalid input");
    }),
    { seed: 1, numRuns: 300 },
  );
});
