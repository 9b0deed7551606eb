import { expect, test } from "vitest";
import { labelsPatch } from "../../../providers/kubernetes/labels";
import { kubeNode } from "../../../providers/kubernetes/objects";

const theirs = { key: "node.kubernetes.io/unreachable", effect: "NoExecute", timeAdded: "then" };
const node = kubeNode.parse({
  metadata: { name: "w1", resourceVersion: "7", labels: { tier: "front", zone: "a", theirs: "x" } },
  spec: { taints: [{ key: "gpu", value: "yes", effect: "NoSchedule" }, theirs] },
});
const before = { labels: { tier: "front", zone: "a" }, taints: ["gpu=yes:NoSchedule"] };

test("a Node that has its marks needs no patch", () => {
  expect(labelsPatch(node, before, before)).toBeUndefined();
});

test("only our own labels and taints are changed or taken away", () => {
  expect(labelsPatch(node, { labels: { tier: "back" }, taints: ["slow:PreferNoSchedule"] }, before)).toEqual({
    metadata: { labels: { tier: "back", zone: null }, resourceVersion: "7" },
    spec: { taints: [theirs, { key: "slow", effect: "PreferNoSchedule" }] },
  });
});
