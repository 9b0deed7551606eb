// A world that starts from a snapshot is the same as the original, and shares nothing with it.
import { expect, test } from "vitest";
import { addressOf, maxPods, NEXT_PATCH, running, succeeds } from "../decisions/support";
import type { Stack } from "./engine";
import { newStack } from "./engine";
import type { World } from "./world";
import { createWorld } from "./world";

function everythingIn(world: World) {
  const everything = {
    time: Date.now(),
    events: world.events,
    steps: world.steps.map(({ node, step }) => `${node} ${step}`),
    datastores: world.clusters.map(({ datastore }) => datastore.save()),
    machines: world.machines.map((machine) => {
      const { hostKey, service, starts, journal, runningFlags, host } = machine;
      const tables = machine.sh("cat /proc/net/tcp /proc/swaps /proc/sys/net/ipv4/ip_forward").stdout;
      return [hostKey, service, starts, journal, runningFlags, tables, machine.differences(), host.inventory()];
    }),
  };
  const text = JSON.stringify(everything, (_key, value) => (value instanceof Map ? [...value] : value));
  // Each run holds the cluster's lock under a random name of its own.
  return JSON.parse(text.replace(/(holderIdentity[^ ]* )[0-9a-f-]{36}/g, "$1"));
}

/** Gives all that was seen on the way. */
async function liveOn(world: World, stack: Stack) {
  const seen: unknown[] = [everythingIn(world)];
  world.machine(addressOf("w1")).stopK3s();
  await world.wait(60);
  expect(world.cluster.node("w1").ready).toBe(false);
  seen.push(everythingIn(world));
  world.machine(addressOf("w1")).startK3s();
  await world.wait(5);
  await succeeds(stack.set("version", NEXT_PATCH).set("serverConfig", maxPods(90)).up({ refresh: true }));
  seen.push(everythingIn(world));
  await succeeds(stack.destroy());
  seen.push(everythingIn(world));
  expect(world.machines.flatMap((machine) => machine.differences())).toEqual([]);
  return seen;
}

test.for([
  ["cp1 w1", "sqlite"],
  ["cp1 cp2 cp3 w1", "etcd"],
])("each copy of %s on %s lives as the original did, whatever the others have done", async ([names, datastore]) => {
  const { world, stack } = await running(names, { datastore });
  const [snapshot, state, config] = [world.snapshot(), stack.exportState(), structuredClone(stack.config)];
  const original = await liveOn(world, stack);

  for (let copies = 0; copies < 2; copies++) {
    const copy = await createWorld(snapshot);
    const again = newStack(copy, config);
    again.importState(state);
    expect(await liveOn(copy, again)).toEqual(original);
  }
});

test("a k3s that is still starting cannot be copied", async () => {
  const { world, machine } = await running("cp1");
  machine("cp1").reboot();
  expect(() => world.snapshot()).toThrow("while k3s.service is starting");
});
