// A cluster that is started again on the data that `removal.keepData` left.
import { expect, test } from "vitest";
import { fails, JOIN_FILE, running, succeeds } from "./support";

const KEEPING = { token: "a-token", startTimeout: 30, removal: { keepData: true } };

async function destroyed(names: string) {
  const scene = await running(names, KEEPING);
  const { identity } = scene.machine("cp1").datastore;
  await succeeds(scene.stack.destroy());
  scene.stack.set("preflight", { waive: ["leftovers"] });
  scene.world.resetCounts();
  return { ...scene, identity };
}

test.each(["cp1 w1", "cp1 cp2 cp3 w1"])("%s come back as the same cluster, and each starts once", async (names) => {
  const { stack, machine, ready, identity } = await destroyed(names);
  await succeeds(stack.up());
  expect(ready()).toEqual(names.split(" "));
  expect(machine("cp1").datastore.identity).toBe(identity);
  expect(names.split(" ").map((name) => machine(name).starts)).toEqual(names.split(" ").map(() => 1));
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
});

test("a server that has lost its data joins the two that have theirs", async () => {
  const { stack, machine, world, identity } = await destroyed("cp1 cp2 cp3");
  machine("cp1").sh("rm -r /var/lib/rancher /etc/rancher");
  await succeeds(stack.up());
  expect(world.cluster.members.toSorted()).toEqual(["cp1", "cp2", "cp3"]);
  expect(machine("cp1").datastore.identity).toBe(identity);
});

test("a run that is killed while the servers start is finished by the next", async () => {
  const { stack, machine, world, ready } = await destroyed("cp1 cp2 cp3");
  const fault = world.inject({ how: "kill", step: "starting k3s", when: "after" });
  await fails(stack.up());
  expect(fault.struck).toBe(true);
  await succeeds(stack.up());
  expect(ready()).toEqual(["cp1", "cp2", "cp3"]);
  for (const name of ready()) expect(machine(name).read(JOIN_FILE)).not.toContain("cluster-init");
});

test("the data of one server in three cannot start, and the error says what can be done", async () => {
  const { stack, machine, identity } = await destroyed("cp1 cp2 cp3");
  for (const name of ["cp2", "cp3"]) machine(name).sh("rm -r /var/lib/rancher /etc/rancher");
  await fails(stack.up(), "most of them must be listed", "k3s-pulumi restore");
  expect(machine("cp1").datastore.identity).toBe(identity);
});
