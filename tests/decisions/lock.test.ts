import { expect, onTestFinished, test } from "vitest";
import { peersOf } from "../../cli/operations/fleet";
import { microTime } from "../../providers/kubernetes/lease";
import { Lock } from "../../providers/procedures/lock/lock";
import { findApi } from "../../providers/procedures/rollout/servers";
import { fleetOf, operate } from "../memory/operator";
import { fails, maxPods, running, succeeds } from "./support";

type Scene = Awaited<ReturnType<typeof running>>;

const LOCKED = /locked by \S+@.*, for `k3s-pulumi patch`, since/;

const leaseIn = ({ world }: Scene) => world.cluster.datastore.objects.locks["k3s-pulumi"];

/** Somebody else's run, which holds the lock until the function that this gives is called. */
async function heldByAnother({ stack }: Scene) {
  const peers = peersOf(fleetOf(stack));
  const lock = new Lock("k3s-pulumi patch", peers.servers);
  const { promise: held, resolve, reject } = Promise.withResolvers<void>();
  lock
    .hold(
      () => findApi(peers),
      () => new Promise(() => resolve()),
    )
    .catch(reject);
  await held;
  return () => lock.release();
}

/** As a run on another machine leaves it when it is killed. */
function leaveBehind({ world }: Scene, clockAhead = 0) {
  const renewTime = microTime(Date.now() + clockAhead * 1000);
  world.cluster.datastore.objects.locks["k3s-pulumi"] = {
    metadata: { name: "k3s-pulumi", resourceVersion: "1" },
    spec: { holderIdentity: "ops@elsewhere 1", leaseDurationSeconds: 90, acquireTime: renewTime, renewTime },
  };
}

/** In short waits, since a renewal can run only between two. */
async function pass({ world }: Scene, seconds: number) {
  for (let waited = 0; waited < seconds; waited++) await world.wait(1);
}

test("a run that holds the lock gets others refused, but not an up that disturbs no node", async () => {
  const scene = await running("cp1 w1 w2");
  const { world, stack, machine } = scene;
  const release = await heldByAnother(scene);
  const listed = structuredClone(stack.config);
  await fails(operate(world, stack, "reboot --yes"), LOCKED);
  await succeeds(stack.set("nodes.w1.labels", { disk: "ssd" }).up());
  await fails(stack.set("nodes.w2", undefined).up(), LOCKED);
  stack.config = structuredClone(listed);
  await fails(stack.set("nodes.w2.maintenance", true).up(), LOCKED);
  stack.config = listed;
  await fails(stack.set("agentConfig", maxPods(50)).up(), LOCKED);
  await fails(stack.set("token", "another-token").up(), LOCKED);
  expect(world.events).toEqual([]);

  await release();
  const began = Date.now();
  await succeeds(operate(world, stack, "restart w1 --dry-run"));
  expect(Date.now() - began).toBeLessThan(1000);
  await succeeds(stack.up());
  expect(machine("w2").runningFlags["kubelet-arg"]).toContain("max-pods=50");
});

test("up holds it from its first node to its last", async () => {
  const scene = await running("cp1 w1 w2");
  const holders = [];
  for (const machine of ["cp1", "w1", "w2"])
    scene.world.inject({ machine, step: "starting k3s", how: () => void holders.push(leaseIn(scene).spec) });
  await succeeds(scene.stack.set("serverConfig", maxPods(50)).set("agentConfig", maxPods(50)).up());
  expect(holders.map((spec) => spec.leaseDurationSeconds)).toEqual([90, 90, 90]);
  expect(new Set(holders.map((spec) => `${spec.holderIdentity} ${spec.acquireTime}`)).size).toBe(1);
  expect(leaseIn(scene).spec.leaseDurationSeconds).toBe(15);
});

test.each(["cp1", "cp2", "cp3"])("it is kept while %s is off for five minutes", async (name) => {
  const scene = await running("cp1 cp2 cp3 w1");
  onTestFinished(await heldByAnother(scene));
  await pass(scene, 10);
  scene.machine(name).powerOff();
  await pass(scene, 300);
  expect(Date.now() - Date.parse(leaseIn(scene).spec.renewTime)).toBeLessThan(10_000);
  await fails(operate(scene.world, scene.stack, "restart w1 --yes"), LOCKED);
});

test("it is kept through a long reboot of the only server, although it could not be renewed", async () => {
  const scene = await running("cp1 w1");
  onTestFinished(await heldByAnother(scene));
  scene.machine("cp1").powerOff();
  await pass(scene, 302);
  scene.machine("cp1").powerOn();
  await fails(operate(scene.world, scene.stack, "restart w1 --yes"), LOCKED);
});

test.each([
  { clockAhead: 0, later: 0 },
  { clockAhead: 0, later: 85 },
  { clockAhead: 3600, later: 0 },
])("a killed run's lock lapses within two minutes: %j", async ({ clockAhead, later }) => {
  const scene = await running("cp1 w1");
  leaveBehind(scene, clockAhead);
  const killed = Date.now();
  await pass(scene, later);
  await succeeds(operate(scene.world, scene.stack, "restart w1 --yes"));
  const drained = scene.world.steps.some(({ step }) => step.startsWith("draining"));
  expect([drained, leaseIn(scene).spec]).toEqual([true, {}]);
  expect(Date.now() - killed).toBeGreaterThan(90_000);
  expect(Date.now() - killed).toBeLessThan(120_000);
});

test("a run that has lost the lock, as on a laptop that slept, starts no further node", async () => {
  const scene = await running("cp1 w1 w2");
  const { world, stack } = scene;
  const takeOver = () => {
    world.skipDays(0.01);
    const again = () => {
      leaveBehind(scene);
      leaseIn(scene).metadata.resourceVersion = `other ${Date.now()}`;
      timer = setTimeout(again, 5000);
    };
    again();
  };
  let timer;
  onTestFinished(() => clearTimeout(timer));
  world.inject({ machine: "w1", step: "starting k3s", how: takeOver });
  await fails(operate(world, stack, "restart agent --yes"), "locked by ops@elsewhere");
  expect([scene.started(), leaseIn(scene).spec.holderIdentity]).toEqual([["w1"], "ops@elsewhere 1"]);
});

test("it holds up the start of a stopped node, but neither the repair of the API nor destroy", async () => {
  const scene = await running("cp1 cp2 cp3 w1");
  const { stack, machine, ready, changed } = scene;
  const release = await heldByAnother(scene);
  for (const name of ["cp1", "cp2", "cp3"]) machine(name).stopK3s();
  await succeeds(stack.up({ refresh: true }));
  expect(ready().length).toBe(4);

  machine("w1").stopK3s();
  await fails(stack.up({ refresh: true }), LOCKED);
  await succeeds(stack.destroy());
  await release();
  expect(changed()).toEqual([]);
});

test("a removal that loses its connection while it takes the lock does not wait for it in vain", async () => {
  const { world, stack } = await running("cp1 w1");
  const fault = world.inject({ machine: "cp1", step: "taking the lock", how: "lost-link" });
  const { error } = await stack.set("nodes.w1", undefined).up();
  expect([fault.struck, error]).toEqual([true, expect.not.stringContaining("gave up waiting")]);
  await succeeds(stack.up());
  expect(world.events).toContain("w1 cordoned");
});
