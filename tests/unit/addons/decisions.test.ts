import { expect, test } from "vitest";
import { isStale } from "../../../providers/procedures/addons/stale-pods";
import { calicoRefusals } from "../../../providers/resources/addons/calico";
import { unencrypted } from "../../../providers/resources/addons/encryption";
import { departuresAfter } from "../../../providers/resources/addons/record";
import { removalRefusals } from "../../../providers/resources/addons/removals";

test.each([
  [{}, { install: "manifest" }, []],
  [{ install: "manifest" }, { install: "operator" }, []],
  [{ install: "operator" }, { install: "manifest" }, ["install"]],
  [{ install: "manifest", version: "v1" }, { install: "operator", version: "v2" }, ["version"]],
  [{ install: "operator", version: "v1" }, { install: "operator", version: "v2" }, []],
  [{ install: "manifest", encapsulation: "ipip" }, { install: "manifest", encapsulation: "vxlan" }, ["encapsulation"]],
])("Calico from %j to %j refuses %j", (olds, news, refused) => {
  expect(calicoRefusals(olds, news).map(({ property }) => property)).toEqual(refused);
});

test.each([
  ["flannel", { "flannel.alpha.coreos.com/backend-data": '{"VNI":1}' }, ["a (IPv4, IPv6)"]],
  ["flannel", { "flannel.alpha.coreos.com/backend-data": '{"PublicKey":"k"}' }, ["a (IPv6)"]],
  [
    "calico",
    { "projectcalico.org/WireguardPublicKey": "", "projectcalico.org/WireguardPublicKeyV6": "k" },
    ["a (IPv4)"],
  ],
  ["cilium", { "network.cilium.io/wg-pub-key": "k" }, []],
])("with %s and %j, unencrypted are %j", (cni, annotations, expected) => {
  expect(unencrypted(cni, [4, 6], ["a"], [{ metadata: { name: "a", annotations } }])).toEqual(expected);
  expect(unencrypted(cni, [4], ["b"], [])).toEqual(["b (IPv4)"]);
});

test.each([
  [{}, {}, true],
  [{}, { startTime: "2030-01-01T00:00:02Z" }, false],
  [{}, { phase: "Succeeded" }, false],
  [{ nodeName: undefined }, { phase: "Pending", startTime: undefined }, false],
  [{ dnsPolicy: "Default" }, {}, false],
  [{ hostNetwork: true }, {}, false],
  [{ hostNetwork: true, dnsPolicy: "ClusterFirstWithHostNet" }, {}, true],
])("a pod with %j and %j has the old nameserver: %s", (spec, status, expected) => {
  const pod = {
    spec: { nodeName: "a", dnsPolicy: "ClusterFirst", ...spec },
    status: { phase: "Running", startTime: "2030-01-01T00:00:00Z", ...status },
  };
  expect(isStale(pod, new Map([["a", Date.parse("2030-01-01T00:00:01Z")]]))).toBe(expected);
});

test("a run either removes addons or changes which are external", () => {
  const olds = { managed: ["a", "b"], external: [] };
  expect(removalRefusals(olds, { __on: ["a", "b"], external: ["a"] })).toEqual([]);
  expect(removalRefusals(olds, { __on: ["a"], external: [] })).toEqual([]);
  expect(removalRefusals(olds, { __on: ["a"], external: ["a"] })[0].reason).toContain("removes b");
});

test.each([
  ["dropped while another addon becomes external", { external: ["a"], __objects: [] }, "removes ConfigMap/shop/b and"],
  ["dropped in a run of its own", { external: [], __objects: [] }, undefined],
  ["still in some addon", { external: ["a"], __objects: ["ConfigMap/shop/b"] }, undefined],
  ["handed over with its addon", { external: ["a", "b"], __objects: [] }, undefined],
])("an object that is %s", (_title, news, reason) => {
  const olds = { managed: ["a", "b"], external: [], prunable: { a: ["Release/shop/a"], b: ["ConfigMap/shop/b"] } };
  const reasons = removalRefusals(olds, { __on: ["a", "b"], ...news }).map((refusal) => refusal.reason);
  expect(reasons).toEqual(reason ? [expect.stringContaining(reason)] : []);
});

test("a departure is remembered until the chart is back, and each one is new", () => {
  let state;
  const run = (guarded, unguarded = []) => {
    state = { guarded, unguarded, departures: departuresAfter({ guarded, unguarded }, state) };
    return state.departures;
  };
  expect(run(["db/db"])).toEqual({});
  const first = run([]);
  expect(Object.keys(first)).toEqual(["db/db"]);
  expect(run(["web/web"])).toEqual(first);
  expect(run(["db/db"], ["web/web"])).toEqual({});
  expect(run([])).toEqual({ "db/db": expect.not.stringContaining(first["db/db"]) });
});
