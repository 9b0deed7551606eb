import { expect, test } from "vitest";
import { entry, fails, maxPods, running, succeeds, VERSION } from "./support";

const [OLD, STEP] = ["v1.32.3+k3s1", "v1.33.7+k3s3"];

async function distant(names, config = {}) {
  const scene = await running(names, { version: OLD, ...config });
  const launches = [];
  scene.world.crashK3s(({ nodeName, version }) => (launches.push(`${nodeName} ${version}`), false));
  scene.stack.set("version", VERSION).set("upgrade.via", [STEP]);
  return { ...scene, launches, releases: () => scene.world.machines.map(({ runningRelease }) => runningRelease) };
}

test("every node finishes a step before any begins the next, with a snapshot for each", async () => {
  const all = ["cp1", "cp2", "cp3", "w1", "w2"];
  const { world, stack, launches, cordoned, contacted } = await distant(all.join(" "), {
    upgrade: { gate: "sleep 2" },
  });
  await succeeds(stack.up());
  expect(launches).toEqual([STEP, VERSION].flatMap((version) => all.map((name) => `${name} ${version}`)));
  expect(world.machines.flatMap(({ snapshots }) => snapshots)).toHaveLength(2);
  expect([world.mostServersDown, world.mostAgentsDown, cordoned()]).toEqual([1, 1, []]);

  world.resetCounts();
  await succeeds(stack.up());
  await succeeds(stack.set("upgrade.via", undefined).up());
  expect(contacted()).toEqual([]);
});

test("servers take a step in listed order, even when the first is the slowest to answer", async () => {
  const { world, stack, launches } = await distant("cp1 cp2 cp3");
  world.delayLinks(1, { cp1: 200, cp2: 50 });
  await succeeds(stack.up());
  expect(launches.slice(0, 3)).toEqual([`cp1 ${STEP}`, `cp2 ${STEP}`, `cp3 ${STEP}`]);
});

test("a stopped server takes a step first, wherever it is listed", async () => {
  const { stack, machine, launches } = await distant("cp1 cp2 cp3");
  machine("cp3").stopK3s();
  await succeeds(stack.up());
  expect(launches.slice(0, 3)).toEqual([`cp3 ${STEP}`, `cp1 ${STEP}`, `cp2 ${STEP}`]);
});

test("without via, preview shows the line to add, and that line works", async () => {
  const { stack, releases } = await distant("cp1", { version: "v1.31.5+k3s1" });
  const { error } = await fails(stack.set("upgrade.via", undefined).preview(), "skips a minor");
  const via = /k3s:upgrade: \{ via: \[(.*?)\] \}/.exec(error)[1].split(", ");
  expect(via).toEqual(["v1.32.10+k3s1", STEP]);
  await succeeds(stack.set("upgrade.via", via.toReversed()).up());
  expect(releases()).toEqual([VERSION]);
});

test.each([
  { cause: "a gap", via: ["v1.32.9+k3s1"], words: "skips a minor" },
  { cause: "a patch too early for etcd", via: ["v1.33.4+k3s1"], words: `via: [v1.33.4+k3s1, ${STEP}]` },
  { cause: "a release that does not exist", via: ["v1.32.9+k3s1", "v1.33.99+k3s1"], words: "v1.33.99" },
  { cause: "a flag that cannot change", via: [STEP], words: "agent-token", flags: { "agent-token": "another-token" } },
])("$cause stops an up without a preview before any restart", async ({ via, words, flags }) => {
  const { world, stack, launches } = await distant("cp1 w1");
  world.releases.missing.add("v1.33.99+k3s1");
  await fails(stack.set("upgrade.via", via).set("serverConfig", flags).up(), words);
  expect(launches).toEqual([]);
});

test.each([
  { machine: "cp2", when: "before" },
  { machine: "cp2", when: "after" },
  { machine: "w1", when: "before" },
])("a step that is killed $when the start on $machine is finished first", async (fault) => {
  const { world, stack, launches, releases, cordoned } = await distant("cp1 cp2 cp3 w1");
  world.inject({ how: "kill", step: "starting k3s", ...fault });
  await fails(stack.up());
  await succeeds(stack.up());
  const versions = launches.map((launch) => launch.split(" ")[1]);
  expect(versions).toEqual(versions.toSorted());
  expect(new Set(launches).size).toBe(8);
  expect([releases(), cordoned(), world.mostServersDown]).toEqual([Array(4).fill(VERSION), [], 1]);
});

test("a step that fails is rolled back, and the edit can be reverted", async () => {
  const { world, stack, releases } = await distant("cp1 w1");
  world.crashK3s(({ version }) => version === STEP);
  await fails(stack.set("agentConfig", maxPods(99)).up(), "rolled back");
  await succeeds(stack.set("version", OLD).set("agentConfig", undefined).up());
  expect(releases()).toEqual([OLD, OLD]);
});

test("a held node goes only as far as its version, a paused one walks later, and a new one joins at the end", async () => {
  const { stack, launches, addMachines } = await distant("cp1 w1 w2");
  addMachines("w3");
  stack.set("nodes.w1.version", STEP).set("nodes.w2.paused", true).set("nodes.w3", entry("w3"));
  await succeeds(stack.up());
  expect(launches.filter((launch) => launch.startsWith("w")).sort()).toEqual([`w1 ${STEP}`, `w3 ${VERSION}`]);
  launches.length = 0;
  await succeeds(stack.set("nodes.w2.paused", undefined).up());
  expect(launches).toEqual([`w2 ${STEP}`, `w2 ${VERSION}`]);
});

test("a new token and a new flag apply with the steps", async () => {
  const { world, stack, machine, releases } = await distant("cp1 cp2 cp3 w1");
  await succeeds(stack.set("token", "a-new-token").set("agentConfig", maxPods(99)).up());
  expect([releases(), world.cluster.datastore.token]).toEqual([Array(4).fill(VERSION), "a-new-token"]);
  expect(machine("w1").runningFlags["kubelet-arg"]).toContain("max-pods=99");
});

test("a server that would be left two minor releases behind is refused", async () => {
  const { stack, launches } = await distant("cp1 cp2 cp3");
  await fails(stack.set("nodes.cp3.paused", true).up(), "cp3 is paused or being removed");
  expect(launches).toEqual([]);
});

test("a node that has been paused from the start joins at the cluster's release, however far that has moved", async () => {
  const { stack, addMachines, machine } = await running("cp1", { version: OLD });
  addMachines("w1");
  await succeeds(stack.set("nodes.w1", { ...entry("w1"), paused: true }).up());
  for (const version of [STEP, VERSION]) await succeeds(stack.set("version", version).up());
  await succeeds(stack.set("nodes.w1.paused", undefined).up());
  expect(machine("w1").runningRelease).toBe(VERSION);
});
