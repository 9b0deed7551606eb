// Pulumi saves nothing of a step that is killed. A plain `up` after a revert must still leave nothing of its edit.
import { expect, test } from "vitest";
import {
  addressOf,
  blank,
  CONFIG_FILE,
  entry,
  fails,
  maxPods,
  NEXT_PATCH,
  running,
  succeeds,
  VERSION,
} from "./support";

const FILE = "/etc/example.conf";

const differencesIn = ({ world }) => world.machines.map((machine) => machine.differences());

test.each([
  { key: "agentConfig", value: maxPods(80), step: "starting k3s" },
  { key: "serverConfig", value: maxPods(90), step: "starting k3s" },
  { key: "prep.files", value: [{ path: FILE, content: "example" }], step: `${FILE} is missing` },
  { key: "version", value: NEXT_PATCH, back: VERSION, step: "checking k3s" },
  { key: "nodes.w1.labels", value: { disk: "ssd" }, step: "updating the Node w1" },
  { key: "nodes.w1.taints", value: ["gpu=yes:NoSchedule"], step: "updating the Node w1" },
])("$key is edited, the run is killed, and the edit is reverted", async ({ key, value, back, step }) => {
  const scene = await running("cp1 w1");
  const { world, stack, machine, cordoned } = scene;
  const seen = () => ({
    differences: differencesIn(scene),
    configs: ["cp1", "w1"].map((name) => [machine(name).read(CONFIG_FILE), machine(name).runningFlags]),
    marks: [world.cluster.node("w1").labels, world.cluster.node("w1").taints],
    cordoned: cordoned(),
  });
  const before = structuredClone(seen());

  world.inject({ how: "kill", step, when: "after" });
  await fails(stack.set(key, value).up(), "killed");
  expect(seen()).not.toEqual(before);
  await succeeds(stack.set(key, back).up());
  expect(seen()).toEqual(before);

  world.resetCounts();
  expect((await succeeds(stack.up())).steps).toEqual([]);
  expect(scene.contacted()).toEqual([]);
});

test("a resource whose create was killed is undone, although it never reached the state", async () => {
  const { world, stack } = await blank("", { prep: { swap: "keep" }, nodes: { cp1: entry("cp1") } });
  const machine = world.add(addressOf("cp1"), { swap: true });
  await succeeds(stack.up());
  const fstab = machine.read("/etc/fstab");
  world.inject({ how: "kill", step: /swap is on|fstab (?!$)/, when: "after" });
  await fails(stack.set("prep.swap", undefined).up(), "killed");
  expect(machine.read("/etc/fstab")).not.toBe(fstab);
  await succeeds(stack.set("prep.swap", "keep").up());
  expect(machine.read("/etc/fstab")).toBe(fstab);
});

test("a token that a killed run rotated is rotated back", async () => {
  const { world, stack, ready } = await running("cp1 w1", { token: "first-token" });
  world.inject({ how: "kill", step: "rotating the token", when: "after" });
  await fails(stack.set("token", "second-token").up(), "killed");
  expect(world.cluster.datastore.token).toBe("second-token");
  await succeeds(stack.set("token", "first-token").up());
  expect([world.cluster.datastore.token, ready()]).toEqual(["first-token", ["cp1", "w1"]]);
});

test("the edit is remembered through a refresh that fails, and through a revert that is killed too", async () => {
  const { world, stack, machine } = await running("cp1 w1");
  world.inject({ how: "kill", step: "starting k3s", when: "after" });
  await fails(stack.set("agentConfig", maxPods(80)).up(), "killed");
  stack.set("agentConfig", undefined);
  world.inject({ how: "kill", machine: "w1", when: "before" });
  await fails(stack.up(), "killed");
  world.inject({ how: "lost-link", machine: "w1", when: "before" });
  await fails(stack.refresh());
  await succeeds(stack.up());
  expect(machine("w1").read(CONFIG_FILE)).not.toContain("max-pods");
});

test("an edit that finishes updates only what it changes, now and later", async () => {
  const { stack } = await running("cp1 w1");
  expect((await succeeds(stack.set("nodes.w1.prep.sysctl", { "vm.swappiness": 1 }).up())).steps).toEqual([
    "update Sysctls k3s-w1",
  ]);
  expect((await succeeds(stack.up({ refresh: true }))).steps).toEqual([]);
  expect((await succeeds(stack.set("agentConfig", maxPods(80)).up())).steps).toEqual(["update Install k3s-w1"]);
});
