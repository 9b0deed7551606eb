import { expect, test } from "vitest";
import { survivesRemoval } from "../../../providers/kubernetes/quorum";
import { localClaims, volume } from "../../../providers/procedures/cluster/departures";
import { chooseEndpoint } from "../../../providers/resources/roster";
import { fixedRefusals } from "../../../providers/procedures/cluster/fixed";

/** Upper case is up, lower case is down. */
const members = (letters: string) => [...letters].map((nodeName) => ({ nodeName, healthy: nodeName < "a" }));

test.each([
  ["ABC", "AB", 0, true],
  ["ABc", "c", 0, true],
  ["ABc", "Bc", 0, true],
  ["ABc", "B", 0, false],
  ["ABc", "B", 1, true],
  ["Abc", "bc", 0, false],
  ["A", "A", 1, true],
  ["ABCde", "C", 0, false],
])("of the members %s, can %s leave while %i join: %s", (all, leaving, joining, survives) => {
  expect(survivesRemoval(members(all), [...leaving], joining)).toBe(survives);
});

test("only a bound volume that is tied to the node holds it back", () => {
  const on = (name, phase, values) =>
    volume.parse({
      spec: {
        claimRef: { namespace: "db", name },
        nodeAffinity: values && { required: { nodeSelectorTerms: [{ matchExpressions: [{ values }] }] } },
      },
      status: { phase },
    });
  const volumes = [
    on("local", "Bound", ["w1"]),
    on("released", "Released", ["w1"]),
    on("nfs", "Bound"),
    on("shared", "Bound", ["w1", "w2"]),
  ];
  expect(localClaims(volumes, "w1")).toEqual(["db/local"]);
});

test("the kubeconfig stays with its server, and moves to one that is already there", async () => {
  const server = (last, more = {}) => ({ role: "server", ssh: { host: `192.0.2.${last}` }, ...more });
  const before = { members: { b: server(2), c: server(3) }, endpoint: { node: "b", host: "192.0.2.2" } };
  expect(await chooseEndpoint({ a: server(1), ...before.members }, before)).toEqual(before.endpoint);
  expect(await chooseEndpoint({ a: server(1), b: server(2, { paused: true }), c: server(3) }, before)).toEqual({
    node: "c",
    host: "192.0.2.3",
  });
});

test("of what is fixed, only SQLite may become etcd", () => {
  const refused = (before, after) => fixedRefusals(before, after).map(({ property }) => property);
  expect(refused({ datastore: "sqlite", dataDir: "/a" }, { datastore: "etcd", dataDir: "/b" })).toEqual(["dataDir"]);
  expect(refused({ datastore: "etcd" }, { datastore: "sqlite" })).toEqual(["datastore"]);
});
