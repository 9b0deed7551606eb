import { expect, test } from "vitest";
import { blank, entry, fails, maxPods, NEXT_PATCH, running, succeeds } from "./support";

test("a node is drained, may be switched off, and comes back with the changes that it missed", async () => {
  const { world, stack, machine, cordoned, contacted } = await running("cp1 w1 w2");
  world.cluster.addPod({ name: "web", node: "w1" });
  await succeeds(stack.set("nodes.w1.maintenance", true).up());
  expect([cordoned(), world.cluster.pods.filter(({ node }) => node === "w1")]).toEqual([["w1"], []]);
  expect(contacted()).not.toContain("w1");

  machine("w1").powerOff();
  await world.wait(60);
  world.resetCounts();
  await succeeds(stack.up());
  expect(contacted()).toEqual([]);
  expect((await succeeds(stack.up({ refresh: true }))).steps.filter((step) => step.startsWith("update"))).toEqual([]);
  await succeeds(stack.set("version", NEXT_PATCH).up());
  expect(cordoned()).toEqual(["w1"]);

  machine("w1").powerOn();
  world.resetCounts();
  await succeeds(stack.set("nodes.w1.maintenance", undefined).up());
  expect([cordoned(), machine("w1").runningRelease]).toEqual([[], NEXT_PATCH]);
  expect(world.events.filter((event) => event.startsWith("w1")).at(-1)).toBe("w1 uncordoned");
  expect(Object.keys(world.cluster.node("w1").annotations).join()).not.toContain("k3s-pulumi");
});

test("a node that the user had cordoned stays cordoned afterwards", async () => {
  const { world, stack, cordoned } = await running("cp1 w1");
  world.cluster.patchNode("w1", { spec: { unschedulable: true } });
  await succeeds(stack.set("nodes.w1.maintenance", true).up());
  await succeeds(stack.set("nodes.w1.maintenance", undefined).up());
  expect(cordoned()).toEqual(["w1"]);
});

test("an uncordon by hand is drift", async () => {
  const { world, stack, cordoned } = await running("cp1 w1");
  await succeeds(stack.set("nodes.w1.maintenance", true).up());
  world.cluster.patchNode("w1", { spec: { unschedulable: null } });
  expect((await succeeds(stack.preview({ refresh: true }))).log).toContain("w1: drain, and keep cordoned");
  await succeeds(stack.up({ refresh: true }));
  expect(cordoned()).toEqual(["w1"]);
});

test.each(["kill", "error"])(
  "a drain that ends in a %s is finished by the next up, or undone by a revert",
  async (how) => {
    for (const maintenance of [true, false]) {
      const { world, stack, cordoned } = await running("cp1 w1");
      world.cluster.addPod({ name: "web", node: "w1" });
      if (how === "kill") world.inject({ how, step: "draining" });
      const budget = world.cluster.addBudget({ name: "web", pods: ["web"] });
      await fails(stack.set("nodes.w1.maintenance", true).up());
      budget.disruptionsAllowed = 1;
      await succeeds(stack.set("nodes.w1.maintenance", maintenance).up());
      expect(cordoned()).toEqual(maintenance ? ["w1"] : []);
      expect(world.cluster.pods.some(({ node }) => node === "w1")).toBe(!maintenance);
    }
  },
);

test("a node that is already off is only cordoned, and one that was never installed is only skipped", async () => {
  const { world, stack, machine, cordoned, addMachines, changed } = await running("cp1 w1");
  machine("w1").powerOff();
  await world.wait(60);
  addMachines("w2");
  stack.set("nodes.w1.maintenance", true).set("nodes.w2", { ...entry("w2"), maintenance: true });
  expect((await succeeds(stack.up())).log).toContain("not drained");
  expect([cordoned(), changed().includes("w2")]).toEqual([["w1"], false]);
});

test("a server in maintenance is the one server that is down", async () => {
  const { world, stack, machine, started, cordoned } = await running("cp1 cp2 cp3 w1");
  await succeeds(stack.set("nodes.cp1.maintenance", true).up());
  stack.set("serverConfig", maxPods(99));
  for (const run of ["preview", "up"]) await fails(stack[run](), "while cp1 is in maintenance");
  expect(started()).toEqual([]);

  machine("cp1").powerOff();
  await succeeds(stack.set("serverConfig", undefined).set("agentConfig", maxPods(99)).up());
  expect([started(), cordoned()]).toEqual([["w1"], ["cp1"]]);

  // The turn passes to another only once the first is back.
  stack.set("nodes.cp1.maintenance", undefined).set("nodes.cp2.maintenance", true);
  await fails(stack.up(), "cp1");
  expect(cordoned()).toEqual(["cp1"]);
  machine("cp1").powerOn();
  await world.wait(60);
  await succeeds(stack.up());
  expect(cordoned()).toEqual(["cp2"]);
});

test("a server is not drained while another is down", async () => {
  const { world, stack, machine, cordoned } = await running("cp1 cp2 cp3");
  machine("cp2").stopK3s();
  await world.wait(60);
  await fails(stack.set("nodes.cp3.maintenance", true).up(), "cp2 is down", "must stay on");
  expect(cordoned()).toEqual([]);
});

test("a server that has just died is down, although its Node is still Ready", async () => {
  const { world, stack, machine, cordoned, started } = await running("cp1 cp2 cp3", { startTimeout: 30 });
  machine("cp2").powerOff();
  await fails(stack.set("nodes.cp3.maintenance", true).up(), "cp2 is down");
  expect(cordoned()).toEqual([]);

  machine("cp2").powerOn();
  await world.wait(60);
  await succeeds(stack.set("nodes.cp3.maintenance", undefined).set("nodes.cp3.paused", true).up());
  world.resetCounts();
  machine("cp2").powerOff();
  await fails(stack.set("nodes.cp1.config", maxPods(99)).up(), "cp2 is down");
  expect(started()).toEqual([]);
});

test.each([
  { names: "cp1 w1", edits: { cp1: "maintenance" }, words: "would leave no server" },
  { names: "cp1 cp2 cp3", edits: { cp1: "maintenance", cp2: "maintenance" }, words: "only one server may be down" },
  { names: "cp1 cp2 cp3", edits: { cp1: "maintenance", cp2: "paused" }, words: "too few for etcd's quorum" },
])("$edits of $names is refused before any SSH", async ({ names, edits, words }) => {
  const { stack, contacted } = await blank(names);
  for (const [name, key] of Object.entries(edits)) stack.set(`nodes.${name}.${key}`, true);
  await fails(stack.up(), words);
  expect(contacted()).toEqual([]);
});

test("a node in maintenance can be removed, and destroyed", async () => {
  const { world, stack, changed } = await running("cp1 w1 w2");
  await succeeds(stack.set("nodes.w1.maintenance", true).set("nodes.w2.maintenance", true).up());
  await succeeds(stack.set("nodes.w1", undefined).up());
  expect(world.cluster.nodes.map(({ name }) => name)).toEqual(["cp1", "w2"]);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});
