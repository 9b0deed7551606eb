import { describe, expect, test } from "vitest";
import { fails, NEXT_PATCH, nodesOf, running, shared, succeeds, VERSION } from "./support";

const BEFORE_ETCD_STEP = "v1.33.7+k3s3";

test("an upgrade stages everywhere, takes one snapshot, rolls servers and then agents, and gates each", async () => {
  const all = ["cp1", "cp2", "cp3", "w1", "w2"];
  const upgrade = { gate: 'kubectl get --raw "/api/v1/nodes/$NODE_NAME" >/dev/null && echo "$NODE_NAME" >>/tmp/gated' };
  const { world, stack, machine, ready, cordoned, inOrder } = await running(all.join(" "), { upgrade });
  world.cluster.patchNode("cp2", { spec: { unschedulable: true } });
  stack.set("version", NEXT_PATCH);
  expect((await succeeds(stack.preview())).steps.sort()).toEqual([
    ...all.map((name) => `update Install k3s-${name}`),
    "update Roster k3s",
    "update Staging k3s",
  ]);

  const { log, outputs } = await succeeds(stack.up());
  const steps = world.steps.map(({ step, script }) => (script ? step : "upload"));
  const firstStart = steps.indexOf("starting k3s");
  expect(steps.slice(0, firstStart).filter((step) => step === "upload")).toHaveLength(5);
  expect(steps.slice(0, firstStart).join()).toContain("snapshot");
  const snapshots = world.machines.flatMap((each) => each.snapshots);
  expect(snapshots).toEqual([expect.stringMatching(/^before-upgrade-cp1/)]);
  expect(log).toContain(snapshots[0]);

  expect(inOrder("stopped")).toEqual(all);
  expect([world.mostServersDown, world.mostAgentsDown]).toEqual([1, 1]);
  expect(machine("cp1").read("/tmp/gated").trim().split("\n")).toEqual(all);
  expect(world.cluster.nodes.map(({ version }) => version)).toEqual(all.map(() => NEXT_PATCH));
  expect([ready(), cordoned()]).toEqual([all, ["cp2"]]);
  expect(outputs.nodes.w2.version).toBe(NEXT_PATCH);
});

describe("a cluster on an early patch of v1.33", () => {
  const early = "v1.33.4+k3s1";
  const scene = shared("cp1", { version: early });

  test.each([
    { key: "version", to: "v1.34.1+k3s1", words: [BEFORE_ETCD_STEP, "etcd-patch"] },
    { key: "version", to: "v1.35.1+k3s1", words: ["skip", "v1.34"] },
    { key: "version", to: "v1.32.9+k3s1", words: ["downgrade", "restore"] },
    { key: "network.podCidr", to: "10.50.0.0/16", words: ["k3s:network.podCidr", "10.42.0.0/16"] },
    { key: "dataDir", to: "/srv/k3s", words: ["k3s:dataDir"] },
    { key: "datastore", to: "sqlite", words: ["k3s:datastore"] },
  ])("is refused $key: $to, by preview and by up", async ({ key, to, words }) => {
    const { stack, machine, started } = scene;
    stack.config = { version: early, nodes: nodesOf("cp1") };
    await fails(stack.set(key, to).preview(), ...words);
    await fails(stack.up(), ...words);
    expect([started(), machine("cp1").installedRelease]).toEqual([[], early]);
  });
});

test.each([
  { from: BEFORE_ETCD_STEP, to: VERSION, config: {} },
  { from: "v1.33.4+k3s1", to: VERSION, config: { upgrade: { waive: "etcd-patch" } } },
  { from: "v1.33.4+k3s1", to: VERSION, config: { datastore: "sqlite" } },
  { from: NEXT_PATCH, to: VERSION, config: {} },
])("$from goes to $to with $config, after a snapshot", async ({ from, to, config }) => {
  const { stack, machine } = await running("cp1", { version: from, ...config });
  await succeeds(stack.set("version", to).up());
  expect(machine("cp1").runningRelease).toBe(to);
  expect(machine("cp1").snapshots).toEqual([expect.stringMatching(/^before-upgrade-/)]);
});

test("a node with a version of its own is held there", async () => {
  const { stack, machine, started } = await running("cp1 w1");
  await succeeds(stack.set("nodes.w1.version", VERSION).set("version", NEXT_PATCH).up());
  expect(started()).toEqual(["cp1"]);
  expect(machine("w1").runningRelease).toBe(VERSION);
});

test.each([
  { cause: "a node is not Ready", word: "w1", arrange: ({ machine }) => machine("w1").stopK3s() },
  {
    cause: "the snapshot fails",
    word: "snapshot",
    arrange: ({ world }) => world.inject({ how: "error", step: "snapshot" }),
  },
  {
    cause: "an agent cannot be sent the release",
    word: "w1",
    arrange: ({ world }) => world.inject({ how: "error", machine: "w1", step: "checking k3s" }),
  },
])("no node is upgraded when $cause", async ({ word, arrange }) => {
  const scene = await running("cp1 w1");
  arrange(scene);
  await scene.world.wait(60);
  await fails(scene.stack.set("version", NEXT_PATCH).up(), word);
  expect([scene.started(), scene.cordoned()]).toEqual([[], []]);
  expect(scene.world.machines.map(({ installedRelease }) => installedRelease)).toEqual([VERSION, VERSION]);
});

test("a release that fails to start is rolled back on the first server and reaches no other", async () => {
  const { world, stack, started, cordoned } = await running("cp1 cp2 cp3 w1");
  world.crashK3s(({ version }) => version === NEXT_PATCH);
  const { error } = await fails(stack.set("version", NEXT_PATCH).up(), /cp1.*rolled back/);
  expect(error).toContain(VERSION);
  expect([started(), cordoned()]).toEqual([["cp1"], []]);
  for (const each of world.machines) expect([each.installedRelease, each.runningRelease]).toEqual([VERSION, VERSION]);

  world.resetCounts();
  await succeeds(stack.set("version", VERSION).up());
  expect(started()).toEqual([]);
});

test.each([
  { failing: "cp2", installed: BEFORE_ETCD_STEP, words: [/cp2.*rolled back/] },
  { failing: "cp3", installed: VERSION, words: [/not rolled back/, /before-upgrade-cp1/] },
])("when $failing fails on a new minor of etcd, it is left with $installed", async ({ failing, installed, words }) => {
  const { world, stack, machine } = await running("cp1 cp2 cp3", { version: BEFORE_ETCD_STEP });
  world.crashK3s(({ version, address }) => version === VERSION && address === machine(failing).address);
  await fails(stack.set("version", VERSION).up(), ...words);
  expect(machine(failing).installedRelease).toBe(installed);
  expect(world.cluster.hasQuorum).toBe(true);
});

test("an upgrade that is killed halfway goes on from there", async () => {
  const { world, stack, cordoned } = await running("cp1 cp2 cp3");
  world.inject({ how: "kill", machine: "cp2", step: "starting k3s" });
  await fails(stack.set("version", NEXT_PATCH).up());
  await succeeds(stack.up());
  for (const each of world.machines) expect([each.runningRelease, each.starts]).toEqual([NEXT_PATCH, 1]);
  expect([world.mostServersDown, cordoned()]).toEqual([1, []]);
});

test.each([
  { state: "running", arrange: () => undefined },
  { state: "stopped", arrange: (server) => server.stopK3s() },
])("after half an upgrade, a $state server does not go two minor releases ahead of the others", async ({ arrange }) => {
  const { world, stack, machine } = await running("cp1 cp2 cp3", { version: BEFORE_ETCD_STEP });
  await succeeds(stack.set("version", VERSION).up({ target: ["Install k3s-cp1"] }));
  const releases = () => world.machines.map(({ installedRelease }) => installedRelease);
  expect(releases()).toEqual([VERSION, BEFORE_ETCD_STEP, BEFORE_ETCD_STEP]);

  arrange(machine("cp1"));
  stack.set("version", "v1.35.1+k3s1");
  await fails(stack.up(), BEFORE_ETCD_STEP);
  await fails(stack.up({ target: ["Install k3s-cp1"] }), BEFORE_ETCD_STEP, `set k3s:version to ${VERSION}`);
  expect(releases()).toEqual([VERSION, BEFORE_ETCD_STEP, BEFORE_ETCD_STEP]);

  await succeeds(stack.set("version", VERSION).up({ refresh: true }));
  await succeeds(stack.set("version", "v1.35.1+k3s1").up());
  expect(world.cluster.nodes.map(({ version }) => version)).toEqual(Array(3).fill("v1.35.1+k3s1"));
});

test("a stopped agent that the same edit removes does not hold up an upgrade", async () => {
  const { world, stack, machine } = await running("cp1 w1");
  machine("w1").stopK3s();
  await world.wait(120);
  await succeeds(stack.set("nodes.w1", undefined).set("version", NEXT_PATCH).up());
  expect(machine("cp1").sh("k3s --version")).toMatchObject({ stdout: expect.stringContaining(NEXT_PATCH) });
});
