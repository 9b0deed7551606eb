import { describe, expect, onTestFinished, test } from "vitest";
import { operate } from "../memory/operator";
import { offerUpgrades } from "../memory/packages";
import { fails, maxPods, running, shared, succeeds } from "./support";

const bootOf = (machine) => machine.host.kernel.bootId;

describe("three servers and three agents", () => {
  const scene = shared("cp1 cp2 cp3 w1 w2 w3", {
    groups: { storage: {}, empty: {} },
    upgrade: { maxUnavailable: 2 },
  });
  const run = (line) => operate(scene.world, scene.stack, line);

  test.each(["restart", "reboot"])(
    "%s drains each, servers first and alone, and agents by maxUnavailable",
    async (job) => {
      const { world, inOrder, ready, cordoned } = scene;
      const boots = world.machines.map(bootOf);
      const { log } = await succeeds(run(`${job} --yes`));
      expect(log).toMatch(/cp1, cp2, cp3: drain, .*; one at a time\nw1, w2, w3: drain, .*; up to 2 at a time/);
      expect(inOrder("cordoned")).toEqual(["cp1", "cp2", "cp3", "w1", "w2", "w3"]);
      expect(world.machines.map(({ starts }) => starts)).toEqual([1, 1, 1, 1, 1, 1]);
      expect(world.machines.filter((machine) => !boots.includes(bootOf(machine))).length).toBe(
        job === "reboot" ? 6 : 0,
      );
      expect([world.mostServersDown, world.mostAgentsDown, ready().length, cordoned()]).toEqual([1, 2, 6, []]);
    },
  );

  test("nodes, roles and groups can be mixed, and a paused node is skipped and named", async () => {
    const { stack, started, contacted } = scene;
    await succeeds(
      stack.set("nodes.w2.groups", ["storage"]).set("nodes.w3.groups", ["storage"]).set("nodes.w3.paused", true).up(),
    );
    scene.world.resetCounts();
    const { log } = await succeeds(run("restart storage cp2 w2 empty --yes"));
    expect(started()).toEqual(["cp2", "w2"]);
    expect(log).toContain("w3: skipped");
    expect(contacted()).not.toContain("w3");
    await succeeds(stack.set("nodes.w3.paused", undefined).up());
  });

  test("a group with no nodes is not all nodes", async () => {
    expect((await succeeds(run("reboot empty --yes"))).log).toBe("Nothing to do.");
  });

  test.each([
    ["reboot agents w9 --yes", /"agents"; did you mean "agent"\?\n.*"w9"/],
    ["reboot", "Without a terminal"],
  ])("`%s` is refused before any connection", async (line, message) => {
    await fails(run(line), message);
    expect(scene.contacted()).toEqual([]);
  });

  test("a dry run writes nothing", async () => {
    const before = structuredClone(scene.world.cluster.datastore.objects.locks);
    expect((await succeeds(run("reboot w1 --dry-run"))).log).toBe("w1: drain, reboot");
    expect([scene.world.events, scene.world.cluster.datastore.objects.locks]).toEqual([[], before]);
  });

  test("a node that does not answer is named before any other is touched", async () => {
    scene.machine("w3").reachable = false;
    onTestFinished(() => void (scene.machine("w3").reachable = true));
    await fails(run("restart --yes"), "w3");
    expect(scene.world.events).toEqual([]);
  });

  test("a cordon of the user's own stays", async () => {
    scene.world.cluster.patchNode("w1", { spec: { unschedulable: true } });
    await succeeds(run("reboot w1 --yes"));
    expect(scene.cordoned()).toEqual(["w1"]);
    scene.world.cluster.patchNode("w1", { spec: { unschedulable: null } });
  });
});

test.each(["restart", "reboot"])(
  "%s stops at the node that does not come back, and the next run goes on from it",
  async (job) => {
    const { world, stack, machine, started, cordoned } = await running("cp1 w1 w2 w3");
    const mend = world.crashK3s(({ flags }) => flags["node-name"]?.includes("w2"));
    await fails(operate(world, stack, `${job} --yes`), "w2", "Not begun: w3");
    await fails(operate(world, stack, `${job} --yes`), "w2", "Not begun: w3");
    expect(machine("w3").starts).toBe(0);

    mend();
    world.resetCounts();
    expect((await succeeds(operate(world, stack, `${job} --yes`))).log).toContain("cp1, w1: done already");
    expect([started(), cordoned()]).toEqual([["w2", "w3"], []]);

    world.resetCounts();
    await succeeds(operate(world, stack, `${job} --yes`));
    expect(started()).toEqual(["cp1", "w1", "w2", "w3"]);
  },
);

test.each(["draining", "rebooting", "updating the lock"])(
  "a reboot that is killed after %s is finished by the next",
  async (step) => {
    const { world, stack, machine, started, cordoned } = await running("cp1 w1 w2");
    world.inject({ how: "kill", step, when: "after", skip: 1 });
    await fails(operate(world, stack, "reboot --yes"));
    await succeeds(operate(world, stack, "reboot --yes"));
    expect([started(), machine("cp1").starts, cordoned()]).toEqual([["cp1", "w1", "w2"], 1, []]);
  },
);

test("a budget and a gate stop a roll as they do an upgrade", async () => {
  const { world, stack, machine, started, cordoned } = await running("cp1 w1 w2", {
    upgrade: { gate: "test -e /ok", gateTimeout: 5 },
  });
  world.cluster.addPod({ name: "db", node: "w1" });
  const budget = world.cluster.addBudget({ name: "db", pods: ["db"] });
  await fails(operate(world, stack, "restart agent --yes"), "default/db");
  expect([started(), cordoned()]).toEqual([[], []]);
  budget.disruptionsAllowed = 1;
  await fails(operate(world, stack, "restart agent --yes"), "gate");
  await fails(operate(world, stack, "restart w2 --yes"), "gate");
  expect(started()).toEqual(["w1"]);
  machine("cp1").write("/ok", "");
  await succeeds(operate(world, stack, "restart agent --yes"));
  expect(started()).toEqual(["w1", "w2"]);
});

test("no server stops while another is down, and the one that is down goes first", async () => {
  const { world, stack, machine, started, inOrder } = await running("cp1 cp2 cp3");
  machine("cp3").stopK3s();
  await fails(operate(world, stack, "reboot cp1 --yes"), "cp3 is down");
  expect(started()).toEqual([]);
  await succeeds(operate(world, stack, "restart --yes"));
  expect([inOrder("up"), world.mostServersDown]).toEqual([["cp3", "cp1", "cp2"], 1]);

  await succeeds(stack.set("nodes.cp3.paused", true).up());
  machine("cp3").powerOff();
  await world.wait(60);
  await fails(operate(world, stack, "reboot cp1 --yes"), "lose quorum");
});

test("a server in maintenance is the one that is down, so only agents roll", async () => {
  const { world, stack, started } = await running("cp1 cp2 cp3 w1");
  await succeeds(stack.set("nodes.cp3.maintenance", true).up());
  const { log } = await fails(operate(world, stack, "reboot --dry-run"), "cp3 is in maintenance");
  expect(log).toContain("cp3: skipped");
  await succeeds(operate(world, stack, "reboot agent --yes"));
  expect([started(), world.cluster.node("cp3").cordoned]).toEqual([["w1"], true]);
});

test("restart starts the servers of a cluster whose API is down", async () => {
  const { world, stack, machine, ready } = await running("cp1 cp2 cp3");
  for (const name of ["cp1", "cp2"]) machine(name).stopK3s();
  await succeeds(operate(world, stack, "restart cp1 cp2 --yes"));
  expect([world.machines.map(({ starts }) => starts), ready().length]).toEqual([[1, 1, 0], 3]);
});

test("a node that an up left half changed is not restarted", async () => {
  const { world, stack } = await running("cp1 w1");
  world.inject({ how: "kill", step: "starting k3s", machine: "w1" });
  await fails(stack.set("agentConfig", maxPods(50)).up());
  await fails(operate(world, stack, "restart --yes"), "w1: a change of its k3s is unfinished");
});

test("a server that had begun to leave etcd is restarted only after up --refresh", async () => {
  const { world, stack } = await running("cp1 cp2", { datastore: { type: "etcd", allowEvenServers: true } });
  world.inject({ how: "kill", step: "deleting the Node" });
  await fails(stack.destroy({ target: ["Install k3s-cp2"], targetDependents: true }));
  await fails(operate(world, stack, "restart --yes"), "cp2: its removal is unfinished");
  await succeeds(stack.up({ refresh: true }));
  await succeeds(operate(world, stack, "restart --yes"));
});

test.each([
  { fault: { machine: "cp1", step: "rotating the token", when: "after" }, chosen: "cp2" },
  { fault: { step: "draining w1" }, chosen: "w1" },
] as const)("$chosen is not restarted with the token from before a rotation that was cut off", async (example) => {
  const { world, stack } = await running("cp1 cp2 cp3 w1");
  world.inject({ how: "kill", ...example.fault });
  await fails(stack.set("token", "another-token").up());
  await world.wait(120);
  world.resetCounts();
  await fails(operate(world, stack, `restart ${example.chosen} --yes`), "a change of its token is unfinished");
  expect(world.events).toEqual([]);
});

test("a server whose data a restore has set aside is not started as an empty cluster", async () => {
  const { world, stack, machine } = await running("cp1");
  machine("cp1").stopK3s();
  machine("cp1").sh("cd /var/lib/rancher/k3s/server; mv db aside");
  await fails(operate(world, stack, "restart --yes"), "its datastore is gone");
  expect(world.clusters).toEqual([]);
});

test("a roll does not begin beside a node that has gone into maintenance since the state was read", async () => {
  const { world, stack, started } = await running("cp1 cp2 cp3");
  const earlier = stack.exportState();
  await succeeds(stack.set("nodes.cp3.maintenance", true).up());
  stack.importState(earlier);
  await fails(operate(world, stack, "reboot cp1 --yes"), "cp3: is in maintenance");
  expect(started()).toEqual([]);
});

test("the state of an earlier release needs one up, which changes nothing", async () => {
  const { world, stack } = await running("cp1");
  stack.state = stack.state.map((resource) => (resource.custom ? resource : { ...resource, outputs: {} }));
  await fails(operate(world, stack, "restart --yes"), "Run `pulumi up` once");
  expect((await succeeds(stack.up())).steps).toEqual([]);
  expect((await succeeds(operate(world, stack, "restart --yes"))).log).toContain("The API is down while");
});

test("patch drains only nodes with upgrades, reboots only those that need it, and finishes a reboot that is due", async () => {
  const { world, stack, inOrder, started, cordoned } = await running("cp1 w1 w2 w3");
  onTestFinished(offerUpgrades({ w1: ["curl"], w2: ["libc6"] }));
  world.inject({ how: "kill", step: "rebooting" });
  const { log } = await fails(operate(world, stack, "patch --yes"));
  for (const line of ["cp1, w3: up to date", "[w1] curl 1 → 2", "w1: 1 package changed, no reboot needed"])
    expect(log).toContain(line);
  expect((await succeeds(operate(world, stack, "patch --yes"))).log).toContain("w2: drain, reboot, because of libc6");
  expect([inOrder("cordoned"), started(), cordoned()]).toEqual([["w1", "w2"], ["w2"], []]);
  expect((await succeeds(operate(world, stack, "patch --yes"))).log).toContain("Nothing to do");
});
