import { describe, expect, test } from "vitest";
import { CONFIG_FILE, fails, maxPods, NEXT_PATCH, running, shared, succeeds, VERSION } from "./support";

describe("three agents", () => {
  const scene = shared("cp1 w1 w2 w3");

  test.each([
    { maxUnavailable: undefined, pods: 51, down: 1 },
    { maxUnavailable: 2, pods: 52, down: 2 },
    { maxUnavailable: "70%", pods: 53, down: 2 },
    { maxUnavailable: "10%", pods: 54, down: 1 },
    { maxUnavailable: "100%", pods: 55, down: 3 },
  ])("with maxUnavailable $maxUnavailable, $down are down together", async ({ maxUnavailable, pods, down }) => {
    const { world, stack, started } = scene;
    await succeeds(stack.set("upgrade.maxUnavailable", maxUnavailable).set("agentConfig", maxPods(pods)).up());
    expect(started()).toEqual(["w1", "w2", "w3"]);
    expect(world.mostAgentsDown).toBe(down);
  });
});

test("servers restart one at a time, whatever maxUnavailable says", async () => {
  const { world, stack, started } = await running("cp1 cp2 cp3", { upgrade: { maxUnavailable: "100%" } });
  await succeeds(stack.set("serverConfig", maxPods(50)).up());
  expect(started()).toEqual(["cp1", "cp2", "cp3"]);
  expect(world.mostServersDown).toBe(1);
});

test.each([
  { names: "cp1 cp2 cp3 w1", role: "server", continueOnError: false, tried: "cp1" },
  { names: "cp1 cp2 cp3 w1", role: "server", continueOnError: true, tried: "cp1" },
  { names: "cp1 w1 w2 w3", role: "agent", continueOnError: true, tried: "w1" },
])("no node follows the $role that failed, with continueOnError $continueOnError", async (row) => {
  const { world, stack, started, ready, cordoned } = await running(row.names);
  world.crashK3s(({ role, flags }) => role === row.role && flags["kubelet-arg"]?.includes("max-pods=50"));
  stack.set(`${row.role}Config`, maxPods(50)).set("agentConfig", maxPods(50));
  await fails(stack.up({ continueOnError: row.continueOnError }), `${row.tried} failed`);
  expect(started()).toEqual([row.tried]);
  expect([ready().length, cordoned()]).toEqual([4, []]);
});

test.each([
  ["stopped", (machine) => machine.stopK3s()],
  ["powered off", (machine) => machine.powerOff()],
])("no server restarts while another is %s", async (_, strike) => {
  const { world, stack, machine, started } = await running("cp1 cp2 cp3", { startTimeout: 20 });
  strike(machine("cp3"));
  await fails(stack.set("nodes.cp1.config", maxPods(50)).up(), /cp1.*cp3/);
  expect(started()).toEqual([]);
  expect(world.cluster.hasQuorum).toBe(true);
});

test("a stopped server is started first, and then the others roll", async () => {
  const { world, stack, machine, inOrder } = await running("cp1 cp2 cp3");
  machine("cp3").stopK3s();
  await succeeds(stack.set("serverConfig", maxPods(50)).up());
  expect(inOrder("up")).toEqual(["cp3", "cp1", "cp2"]);
  expect(world.mostServersDown).toBe(1);
});

test("three stopped servers are brought back together", async () => {
  const { world, stack, ready } = await running("cp1 cp2 cp3");
  const { identity } = world.cluster.datastore;
  for (const machine of world.machines) machine.stopK3s();
  await succeeds(stack.up({ refresh: true }));
  expect([ready(), world.cluster.members]).toEqual([
    ["cp1", "cp2", "cp3"],
    ["cp1", "cp2", "cp3"],
  ]);
  expect(world.cluster.datastore.identity).toEqual(identity);
});

test.each([
  { names: "cp1 cp2 cp3", off: false, restarts: true },
  { names: "cp1 cp2 cp3", off: true, restarts: false },
  { names: "cp1 cp2 cp3 cp4 cp5", off: true, restarts: true },
])("among $names with cp3 paused and off: $off, cp1 restarts: $restarts", async ({ names, off, restarts }) => {
  const { world, stack, machine, started } = await running(names);
  if (off) machine("cp3").powerOff();
  await world.wait(60);
  const run = stack.set("nodes.cp3.paused", true).set("nodes.cp1.config", maxPods(50)).up();
  await (restarts ? succeeds(run) : fails(run, "quorum", "cp3"));
  expect(started()).toEqual(restarts ? ["cp1"] : []);
  expect(machine("cp3").steps).toEqual([]);
  expect(world.cluster.hasQuorum).toBe(true);
});

test("a paused agent that is off blocks nothing, and catches up later", async () => {
  const { world, stack, machine, contacted } = await running("cp1 w1");
  machine("w1").powerOff();
  await world.wait(60);
  stack.set("nodes.w1.paused", true).set("version", NEXT_PATCH).set("agentConfig", maxPods(60));
  expect((await succeeds(stack.up())).log).toMatch(/w1.*paused/);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
  expect(contacted()).toEqual(["cp1"]);
  expect(world.machines.map(({ installedRelease }) => installedRelease)).toEqual([NEXT_PATCH, VERSION]);

  machine("w1").powerOn();
  await succeeds(stack.set("nodes.w1.paused", undefined).up());
  expect(machine("w1").read(CONFIG_FILE)).toContain("max-pods=60");
  expect(machine("w1").runningRelease).toBe(NEXT_PATCH);
});

test("a paused agent cannot catch up by two minor releases at once", async () => {
  const { stack, machine } = await running("cp1 w1");
  stack.set("nodes.w1.paused", true);
  for (const version of ["v1.35.1+k3s1", "v1.36.2+k3s1"]) await succeeds(stack.set("version", version).up());
  await fails(stack.set("nodes.w1.paused", undefined).up(), /skip/, "v1.35");
  expect(machine("w1").runningRelease).toBe(VERSION);
});
