// `pulumi stack rename` changes every URN, and calls no provider.
import { expect, test } from "vitest";
import { maxPods, NEXT_PATCH, running, succeeds } from "./support";

test("a renamed stack keeps its nodes, and only the kubeconfig's context follows the name", async () => {
  const { world, stack, contacted, changed, ready } = await running("cp1 w1");
  const { identity } = world.cluster.datastore;
  stack.rename("production");

  const run = await succeeds(stack.up());
  expect(run.steps.filter((step) => !step.startsWith("update"))).toEqual([]);
  expect(contacted()).toEqual([]);
  expect(run.outputs.kubeconfig).toMatch(/current-context"?: ?"?production/);

  await succeeds(stack.set("version", NEXT_PATCH).set("nodes.w1", undefined).up({ refresh: true }));
  expect([world.cluster.datastore.identity, ready(), changed()]).toEqual([identity, ["cp1"], ["cp1"]]);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test("a run that was killed before the rename is still undone by a revert after it", async () => {
  const { world, stack, machine, cordoned } = await running("cp1 w1");
  world.inject({ how: "kill", machine: "w1", step: "starting k3s", when: "after" });
  expect((await stack.set("agentConfig", maxPods(50)).up()).ok).toBe(false);
  stack.rename("production");
  await succeeds(stack.set("agentConfig", undefined).up());
  expect(machine("w1").runningFlags["kubelet-arg"] ?? []).not.toContain("max-pods=50");
  expect(cordoned()).toEqual([]);
});
