import { expect, test } from "vitest";
import { batchSize } from "../../../config/sections/upgrade";
import { upgradeRefusal } from "../../../providers/host/k3s/upgrade-path";

test.each([
  ["v1.34.0+k3s1", "v1.34.3+k3s1"],
  ["v1.34.3+k3s1", "v1.34.0+k3s1"],
  ["v1.33.7+k3s3", "v1.34.3+k3s1"],
  ["v1.34.0+k3s1", "v1.35.0+k3s1"],
  ["v1.36.2+k3s1", "v1.37.1+k3s1"],
])("%s may go to %s", (from, to) => {
  expect(upgradeRefusal(from, to, { etcdGate: true })).toBeUndefined();
});

test.each([
  ["v1.34.3+k3s1", "v1.33.7+k3s3", "no minor downgrade"],
  ["v1.32.3+k3s1", "v1.35.0+k3s1", "Upgrade to v1.33, then v1.34 first"],
  ["v1.33.7+k3s1", "v1.34.3+k3s1", "only from v1.33.7+k3s3"],
  ["v1.36.1+k3s1", "v1.37.1+k3s1", "only from v1.36.2+k3s1"],
])("%s may not go to %s", (from, to, reason) => {
  expect(upgradeRefusal(from, to, { etcdGate: true })).toContain(reason);
});

test("waiving lifts the etcd gate and nothing else", () => {
  expect(upgradeRefusal("v1.33.4+k3s1", "v1.34.0+k3s1", { etcdGate: false })).toBeUndefined();
  expect(upgradeRefusal("v1.32.3+k3s1", "v1.34.0+k3s1", { etcdGate: false })).toContain("skips a minor");
});

test.each([
  [3, 10, 3],
  ["25%", 10, 2],
  ["10%", 4, 1],
  ["100%", 7, 7],
])("maxUnavailable %s of %i agents is %i", (given, agents, size) => {
  expect(batchSize(given, agents)).toBe(size);
});
