// One process serves all clusters of a program. Both of these call their nodes cp1 and w1.
import { expect, test } from "vitest";
import { Cluster } from "../../components";
import { blank, entry, fails, maxPods, NEXT_PATCH, succeeds, VERSION } from "./support";

function program({ north, south }) {
  new Cluster("north", north);
  new Cluster("south", south);
}

/** The machines of north are cp1 and w1, and those of south cp2 and w2. */
async function twoClusters() {
  const config = (server, agent) => ({ version: VERSION, nodes: { cp1: entry(server), w1: entry(agent) } });
  const scene = await blank("cp1 w1 cp2 w2", { north: config("cp1", "w1"), south: config("cp2", "w2") }, program);
  await succeeds(scene.stack.up());
  scene.world.resetCounts();
  return scene;
}

test("they share no turn and no snapshot", async () => {
  const { world, stack, machine, inOrder } = await twoClusters();
  await succeeds(stack.set("north.version", NEXT_PATCH).set("south.version", NEXT_PATCH).up());
  expect(world.clusters).toHaveLength(2);
  expect(inOrder("up")).toEqual(["cp1", "cp1", "w1", "w1"]);
  expect(world.events.filter((event) => /stopped|up/.test(event)).slice(0, 2)).toEqual(["cp1 stopped", "cp1 stopped"]);
  expect([machine("cp1").snapshots.length, machine("cp2").snapshots.length]).toEqual([1, 1]);
});

test("a failure in one does not halt the other", async () => {
  const { world, stack, machine } = await twoClusters();
  world.inject({ how: "error", machine: machine("cp1").address, step: "snapshot" });
  stack.set("north.version", NEXT_PATCH).set("south.serverConfig", maxPods(50)).set("south.agentConfig", maxPods(50));
  const { failed } = await fails(stack.up({ continueOnError: true }));
  expect(failed).toEqual(["Install north-cp1"]);
  expect(world.machines.map(({ starts }) => starts)).toEqual([0, 0, 1, 1]);
});

test("a node that one declares lost is not lost to the other, and K3S_LOST_NODES counts in both", async () => {
  const { world, stack, machine } = await twoClusters();
  const nodeCounts = () => world.clusters.map(({ nodes }) => nodes.length);
  for (const name of ["w1", "w2"]) machine(name).powerOff();
  stack.set("north.nodes.w1", undefined).set("south.nodes.w1", undefined).set("north.removal.lost", "w1");
  await fails(stack.up({ continueOnError: true }), /w1.*reach/);
  expect(nodeCounts()).toEqual([1, 2]);

  await succeeds(stack.up({ env: { K3S_LOST_NODES: "w1" } }));
  expect(nodeCounts()).toEqual([1, 1]);
});

test("a machine that both list goes to one of them", async () => {
  const config = { version: VERSION, nodes: { cp1: entry("cp1") } };
  const { world, stack, changed } = await blank("cp1", { north: config, south: config }, program);
  await fails(stack.up({ continueOnError: true }), /cp1.*another (cluster|stack)/);
  expect(world.cluster.members).toEqual(["cp1"]);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});
