import { beforeAll, describe, expect, test } from "vitest";
import { newStack } from "../memory/engine";
import { addressOf, entry, fails, JOIN_FILE, nodesOf, running, shared, succeeds } from "./support";

const SERVERS = ["cp1", "cp2", "cp3"];

test("an added agent joins, and no other agent is contacted", async () => {
  const { stack, addMachines, contacted, started, ready } = await running("cp1 w1");
  addMachines("w2");
  await succeeds(stack.set("nodes.w2", entry("w2")).up());
  expect([contacted(), started(), ready()]).toEqual([["cp1", "w2"], ["w2"], ["cp1", "w1", "w2"]]);
});

test.each([
  { datastore: "etcd", starts: [0, 0, 1, 1] },
  { datastore: "sqlite", starts: [1, 0, 1, 1] },
])("one server on $datastore grows to three, with the starts $starts", async ({ datastore, starts }) => {
  const { world, stack, addMachines } = await running("cp1 w1", { datastore });
  world.cluster.patchNode("cp1", { metadata: { annotations: { era: "first" } } });
  addMachines("cp2 cp3");
  await succeeds(stack.set("datastore", undefined).set("nodes", nodesOf("cp1 cp2 cp3 w1")).up());
  expect(world.cluster.members).toEqual(SERVERS);
  expect(world.cluster.node("cp1").annotations.era).toBe("first");
  expect(world.machines.map((machine) => machine.starts)).toEqual(starts);
});

test("a removed agent is drained, forgotten and put back as it was, and can come again", async () => {
  const { world, stack, changed, started, ready } = await running("cp1 w1");
  world.cluster.addPod({ name: "web", node: "w1" });
  await succeeds(stack.set("nodes.w1", undefined).up());
  expect(world.cluster.pods).toMatchObject([{ node: "cp1" }]);
  expect(world.cluster.node("w1")).toBeUndefined();
  expect([changed(), started()]).toEqual([["cp1"], []]);

  await succeeds(stack.set("nodes.w1", entry("w1")).up());
  expect(ready()).toEqual(["cp1", "w1"]);
});

test("three servers shrink to one without the first server, and grow back", async () => {
  const { world, stack, machine, changed, started, ready } = await running("cp1 cp2 cp3 w1");
  const { identity } = world.cluster.datastore;
  const { outputs } = await succeeds(stack.set("nodes", nodesOf("cp3 w1")).up());
  expect([world.cluster.members, ready(), changed()]).toEqual([["cp3"], ["cp3", "w1"], ["cp3", "w1"]]);
  expect(machine("w1").read(JOIN_FILE)).toContain(addressOf("cp3"));
  expect(outputs.kubeconfig).toContain(addressOf("cp3"));

  await succeeds(stack.set("nodes", nodesOf("cp1 cp2 cp3 w1")).up());
  expect([world.cluster.members, started()]).toEqual([SERVERS, ["cp1", "cp2"]]);
  expect(world.cluster.datastore.identity).toEqual(identity);
});

test("the only server is swapped for another in one edit, and the data moves over", async () => {
  const { world, stack, addMachines, changed } = await running("cp1");
  const { identity } = world.cluster.datastore;
  addMachines("cp2");
  await succeeds(stack.set("nodes", nodesOf("cp2")).up());
  expect([world.cluster.members, changed()]).toEqual([["cp2"], ["cp2"]]);
  expect(world.cluster.datastore.identity).toEqual(identity);
});

test("a node with a local volume goes only with consent, even with --continue-on-error", async () => {
  const { world, stack, machine, ready } = await running("cp1 cp2 cp3");
  world.cluster.addVolume({ claim: "photos", node: "cp2" });
  await fails(stack.set("nodes", nodesOf("cp3")).up(), /cp2.*default\/photos/, "k3s:removal.discardVolumes");
  await fails(stack.up({ continueOnError: true }), "Nothing is deleted in this run");
  expect([world.cluster.members, ready(), world.events]).toEqual([SERVERS, SERVERS, []]);

  await succeeds(stack.set("nodes", nodesOf("cp1 cp2 cp3")).up());
  expect([ready(), world.events]).toEqual([SERVERS, []]);

  await succeeds(stack.set("nodes", nodesOf("cp3")).set("removal.discardVolumes", "cp2").up());
  expect(world.cluster.members).toEqual(["cp3"]);
  expect(machine("cp2").differences()).toEqual([]);
});

test("a removal that a budget blocks leaves the node in service, and the next up finishes it", async () => {
  const { world, stack, ready, cordoned, changed } = await running("cp1 w1", { upgrade: { drain: { timeout: 3 } } });
  world.cluster.addPod({ name: "web", node: "w1" });
  const budget = world.cluster.addBudget({ name: "keep-web", pods: ["web"] });
  await fails(stack.set("nodes.w1", undefined).up(), "default/keep-web");
  expect([ready(), cordoned()]).toEqual([["cp1", "w1"], []]);

  budget.disruptionsAllowed = 1;
  await succeeds(stack.up());
  expect([ready(), changed()]).toEqual([["cp1"], ["cp1"]]);
});

test("a healthy server may not leave while that would cost the quorum, but may with the stopped one", async () => {
  const { world, stack, machine, changed } = await running("cp1 cp2 cp3", { datastore: { allowEvenServers: true } });
  machine("cp3").stopK3s();
  await fails(stack.set("nodes.cp2", undefined).up(), "quorum", "cp3");
  expect([world.cluster.members, machine("cp2").service]).toEqual([SERVERS, "running"]);

  await succeeds(stack.set("nodes.cp3", undefined).up());
  expect([world.cluster.members, world.cluster.hasQuorum, changed()]).toEqual([["cp1"], true, ["cp1"]]);
});

test.each([
  { how: "in the stack file", removal: { lost: "w1" }, env: {} },
  { how: "by K3S_LOST_NODES", removal: {}, env: { K3S_LOST_NODES: "w1" } },
])("an agent that is powered off goes only when it is declared lost $how", async ({ removal, env }) => {
  const { world, stack, machine } = await running("cp1 w1");
  const mentions = () => JSON.stringify(world.cluster.datastore.objects).includes("w1");
  machine("w1").powerOff();
  await fails(stack.set("nodes.w1", undefined).up(), /w1.*reach/, "k3s:removal.lost");
  expect(mentions()).toBe(true);

  await succeeds(stack.set("removal", removal).up({ env }));
  expect(mentions()).toBe(false);
  expect(stack.resource("Claim k3s-w1")).toBeUndefined();
});

test("a node that is declared lost but answers is removed like any other", async () => {
  const { stack, changed, inOrder } = await running("cp1 w1");
  await succeeds(stack.set("nodes.w1", undefined).set("removal.lost", "w1").up());
  expect([inOrder("cordoned"), changed()]).toEqual([["w1"], ["cp1"]]);
});

test("a dead server is swapped for a spare in one edit", async () => {
  const { world, stack, machine, addMachines, started } = await running("cp1 cp2 cp3");
  addMachines("cp4");
  machine("cp2").powerOff();
  await succeeds(stack.set("nodes", nodesOf("cp1 cp3 cp4")).set("removal.lost", "cp2").up());
  expect([world.cluster.members, started()]).toEqual([["cp1", "cp3", "cp4"], ["cp4"]]);
});

test("the first server, wiped, rejoins the same cluster once its new key is pinned", async () => {
  const { world, stack, machine, started, ready } = await running("cp1 cp2 cp3");
  const { identity } = world.cluster.datastore;
  machine("cp1").wipe();
  await fails(stack.refresh(), "k3s:nodes.cp1.ssh.hostKey");
  expect(machine("cp1").differences()).toEqual([]);

  await succeeds(stack.set("nodes.cp1.ssh.hostKey", machine("cp1").hostKey).up());
  expect([world.cluster.members, ready(), started()]).toEqual([SERVERS, SERVERS, ["cp1"]]);
  expect(world.cluster.datastore.identity).toEqual(identity);
});

test.each(["cp1", "cp1 cp2 cp3"])("when all of %s is blank again, no second cluster is initialized", async (names) => {
  const { world, stack, machine, started } = await running(names);
  for (const name of names.split(" ")) {
    machine(name).wipe();
    stack.set(`nodes.${name}.ssh.hostKey`, machine(name).hostKey);
  }
  await fails(stack.up(), "k3s-pulumi restore");
  expect([world.clusters, started()]).toEqual([[], []]);
});

describe("an edit that is refused", () => {
  const scene = shared("cp1 w1", { datastore: { allowEvenServers: true } });
  beforeAll(() => scene.addMachines("w2"));

  test.each([
    {
      edit: "a changed role",
      words: ["w1", "role"],
      config: () => ({ nodes: { cp1: entry("cp1"), w1: { ...entry("w1"), role: "server" } } }),
    },
    {
      edit: "a renamed key",
      words: [/worker.*w1/, "rename"],
      config: () => ({ nodes: { cp1: entry("cp1"), worker: entry("w1") } }),
    },
    {
      edit: "another machine, with its host key,",
      words: [/w1.*192.0.2.22.*(another|different) machine/],
      config: ({ hostKey }) => ({ nodes: { cp1: entry("cp1"), w1: { ...entry("w2"), ssh: { hostKey } } } }),
    },
  ])("$edit harms nothing", async ({ words, config }) => {
    const { world, stack, machine, changed } = scene;
    for (const each of world.machines) each.markAsFound();
    Object.assign(stack.config, config(machine("w2")));
    await fails(stack.up(), ...words);
    expect([world.events, changed()]).toEqual([[], []]);
    expect((await succeeds(stack.set("nodes", nodesOf("cp1 w1")).up())).steps).toEqual([]);
  });
});

test("a second stack is refused a node of the first, and its destroy leaves that node alone", async () => {
  const { world, stack, machine, changed } = await running("cp1");
  machine("cp1").markAsFound();
  const second = newStack(world, stack.config);
  await fails(second.up(), /cp1.*another stack/);
  await succeeds(second.destroy());
  expect([world.events, changed()]).toEqual([[], []]);
});
