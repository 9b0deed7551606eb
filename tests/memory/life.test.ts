// The real program on the model, from blank machines and back.
import { expect, test } from "vitest";
import { newStack } from "./engine";
import { createWorld } from "./world";

const NAMES = ["cp1", "cp2", "cp3", "w1", "w2"];
const addressOf = (name) => `192.0.2.${NAMES.indexOf(name) + 1}`;

const succeeds = async (run) => expect((await run).error).toBe("");

async function blank(names: string[]) {
  const world = await createWorld();
  const nodes = names.map((name) => [name, { host: addressOf(name), role: name[0] === "w" ? "agent" : "server" }]);
  for (const name of names) world.add(addressOf(name), { swap: name === "w1" });
  return { world, stack: newStack(world, { version: "v1.34.3+k3s1", nodes: Object.fromEntries(nodes) }) };
}

test("a cluster is built, changed, upgraded, shrunk and destroyed", async () => {
  const { world, stack } = await blank(NAMES);

  await succeeds(stack.up());
  expect(world.cluster.members).toEqual(["cp1", "cp2", "cp3"]);
  expect(world.cluster.nodes.filter(({ ready }) => ready)).toHaveLength(5);

  await succeeds(stack.refresh());
  expect((await stack.up()).steps).toEqual([]);

  world.resetCounts();
  world.cluster.addPod({ name: "web", node: "w1" });
  await succeeds(stack.set("upgrade.gate", "k3s kubectl get --raw /readyz").set("version", "v1.35.0+k3s1").up());
  expect(world.machines.map(({ runningRelease, restarts }) => [runningRelease, restarts])).toEqual(
    NAMES.map(() => ["v1.35.0+k3s1", 1]),
  );
  expect([world.mostServersDown, world.mostAgentsDown]).toEqual([1, 1]);
  expect(world.cluster.datastore.newestMinor).toBe(35);
  expect(world.machines.flatMap(({ snapshots }) => snapshots)).toHaveLength(1);
  expect(world.cluster.pods[0].node).not.toBe("w1");

  await succeeds(stack.set("token", "another-token").up());
  expect(world.cluster.datastore.token).toBe("another-token");

  await succeeds(stack.set("nodes.cp1", undefined).set("nodes.cp2", undefined).set("nodes.w2", undefined).up());
  expect(world.cluster.members).toEqual(["cp3"]);
  expect(world.cluster.nodes.map(({ name }) => name)).toEqual(["cp3", "w1"]);

  await succeeds(stack.destroy());
  expect(world.machines.flatMap((machine) => machine.differences())).toEqual([]);
});

test("the example of the manual: an up that is killed is finished by the next", async () => {
  const { world, stack } = await blank(["cp1"]);
  world.inject({ how: "kill", step: "starting k3s", when: "after" });
  expect((await stack.up()).ok).toBe(false);
  await succeeds(stack.up());
  expect(world.cluster.node("cp1").ready).toBe(true);
});

test("SQLite is copied before an upgrade, and keeps its identity when it moves to etcd", async () => {
  const { world, stack } = await blank(["cp1", "w1"]);
  await succeeds(stack.set("datastore", "sqlite").up());
  const { identity, kind } = world.cluster.datastore;
  expect(kind).toBe("sqlite");
  await succeeds(stack.set("version", "v1.34.4+k3s1").up());
  expect(world.machine(addressOf("cp1")).snapshots).toEqual([expect.stringMatching(/\.tar$/)]);
  await succeeds(stack.set("datastore", "etcd").up());
  expect(world.cluster.datastore).toMatchObject({ identity, kind: "etcd" });
  expect(world.cluster.nodes).toHaveLength(2);
});

test("a silent Node stops being Ready, and a cluster comes back from a power cut", async () => {
  const { world, stack } = await blank(NAMES);
  const ready = () => world.cluster.nodes.filter((node) => node.ready).map(({ name }) => name);
  await succeeds(stack.up());
  world.machine(addressOf("w1")).powerOff();
  await world.wait(60);
  expect(ready()).toEqual(["cp1", "cp2", "cp3", "w2"]);

  for (const machine of world.machines) machine.powerOff();
  world.machine(addressOf("cp2")).powerOn();
  await world.wait(60);
  expect([world.cluster.hasQuorum, world.machine(addressOf("cp2")).service]).toEqual([false, "starting"]);

  for (const machine of world.machines) machine.powerOn();
  await world.wait(10);
  expect(ready()).toEqual(NAMES);
  await succeeds(stack.refresh());
  expect((await stack.up()).steps).toEqual([]);
});

test("a server that has lost its data and has cluster-init starts a second cluster", async () => {
  const { world, stack } = await blank(["cp1", "cp2", "cp3"]);
  await succeeds(stack.up());
  const first = world.machine(addressOf("cp1"));
  first.stopK3s();
  first.remove("/var/lib/rancher/k3s/server");
  first.write("/etc/rancher/k3s/config.yaml.d/10-join.yaml", "cluster-init: true\n");
  first.startK3s();
  await world.wait(5);
  expect(world.clusters.map(({ members }) => members)).toEqual([["cp1"], ["cp1", "cp2", "cp3"]]);
  expect(first.datastore.identity).not.toBe(world.machine(addressOf("cp2")).datastore.identity);
});

test("certificates near their end are drift, and a restart renews them", async () => {
  const { world, stack } = await blank(["cp1"]);
  await succeeds(stack.up());
  world.skipDays(300);
  await succeeds(stack.refresh());
  expect(stack.resource("Install k3s-cp1").inputs.drift).toEqual([expect.stringContaining("certificate")]);
  await succeeds(stack.up());
  await succeeds(stack.refresh());
  expect((await stack.up()).steps).toEqual([]);
});
