// One process serves every cluster of a program, and what is meant for one must not reach another.
import { afterEach, expect, test, vi } from "vitest";
import { nodesAmong } from "../../../cli/stack-nodes";
import { isRestoring, RESTORE_VARIABLE, routeTo } from "../../../providers/procedures/restore-request";
import { isLost } from "../../../providers/procedures/run";
import { installProvider } from "../../../providers/resources/install";

const ours = { cluster: "a", name: "cp", ssh: { host: "192.0.2.11", proxyJump: "north" } };
const theirs = { cluster: "b", name: "cp", ssh: { host: "192.0.2.12" } };

const peersOf = (node) => ({
  ...{ cluster: node.cluster, servers: [node], pausedNodes: [], etcd: true, bundledCni: true, singleNode: true },
  ...{ dataDir: "/data", apiPort: 6443, batch: 1, gateTimeout: 60, startTimeout: 60 },
  drain: { enabled: true, timeout: 60, deleteEmptyDirData: false, force: false },
});

function restoreOnto(...servers) {
  const snapshot = { name: "n", datastore: "etcd", tokenHash: "t" };
  vi.stubEnv(RESTORE_VARIABLE, JSON.stringify({ ...snapshot, servers: servers.map(routeTo) }));
}

afterEach(() => void vi.unstubAllEnvs());

test.each([
  [ours.ssh, true],
  [{ ...ours.ssh, hostKey: "seen since" }, true],
  [{ ...ours.ssh, proxyJump: "south" }, false],
  [{ ...ours.ssh, port: 2222 }, false],
  [theirs.ssh, false],
])("a restore of ours overwrites %j: %s", (ssh, expected) => {
  restoreOnto(ours);
  expect(isRestoring([{ ssh }])).toBe(expected);
});

test("a restore allows a downgrade only in its own cluster, and in the preview that finds its servers", async () => {
  const downgradeRefusals = async (node) => {
    const news = { node, version: "v1.33.5+k3s1", __peers: peersOf(node) };
    return (await installProvider.check({ node, version: "v1.34.3+k3s1" }, news)).failures;
  };
  restoreOnto(ours);
  expect(await downgradeRefusals(ours)).toEqual([]);
  expect(await downgradeRefusals(theirs)).toMatchObject([{ property: "version" }]);
  restoreOnto();
  expect(await downgradeRefusals(ours)).toEqual([]);
});

test.each([
  ["cp", [true, true]],
  ["w1, 192.0.2.12", [false, true]],
  ["", [false, false]],
])("K3S_LOST_NODES=%s", (declared, expected) => {
  vi.stubEnv("K3S_LOST_NODES", declared);
  expect([ours, theirs].map(isLost)).toEqual(expected);
});

test("--cluster never falls back to another cluster's nodes", () => {
  const install = (node) => ({
    urn: `urn:pulumi:dev::k3s::pulumi-nodejs:dynamic/k3s:Install::${node.cluster}-${node.name}`,
    inputs: { node, role: "server", version: "v1.34.3+k3s1", config: {}, files: {} },
  });
  const chosen = (nodes, cluster?) => nodesAmong(nodes.map(install), cluster).map(({ node }) => node);
  expect(chosen([ours])).toEqual([ours]);
  expect(chosen([ours], "b")).toEqual([]);
  expect(chosen([ours, theirs], "b")).toEqual([theirs]);
  expect(() => chosen([ours, theirs])).toThrow("Choose with --cluster: a, b.");
});
