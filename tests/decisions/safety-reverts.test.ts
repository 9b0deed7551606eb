// After a failure, a revert or two edits at once, the node decides what happens, and a green run is true.
import { expect, test } from "vitest";
import { CONFIG_FILE, entry, fails, maxPods, NEXT_PATCH, running, succeeds, VERSION } from "./support";

const [OLD_MINOR, OLD_MINOR_PATCHED] = ["v1.33.7+k3s3", "v1.33.8+k3s1"];
const CLOSED_GATE = { gate: "false", gateTimeout: 5 };
const GATE_ANNOTATION = "k3s-pulumi/awaits-gate";

test.each([{}, { refresh: true }])("a minor upgrade that stopped at its gate is not taken back: %j", async (flags) => {
  const { stack, machine, world } = await running("cp1 cp2 cp3", { version: OLD_MINOR, upgrade: CLOSED_GATE });
  await fails(stack.set("version", VERSION).up(), "gate");
  const upgraded = world.machines.filter(({ runningRelease }) => runningRelease === VERSION);
  expect(upgraded).toHaveLength(1);

  world.resetCounts();
  await fails(stack.set("version", OLD_MINOR).up(flags), `it has k3s ${VERSION}`, `set k3s:version to ${VERSION}`);
  expect(upgraded[0].runningRelease).toBe(VERSION);
  expect(upgraded[0].starts).toBe(0);

  await succeeds(stack.set("version", VERSION).set("upgrade", undefined).up());
  expect(["cp1", "cp2", "cp3"].map((name) => machine(name).runningRelease)).toEqual([VERSION, VERSION, VERSION]);
  expect(world.cluster.nodes.filter(({ annotations }) => GATE_ANNOTATION in annotations)).toEqual([]);
});

test("a patch upgrade that stopped at its gate is taken back, after a snapshot", async () => {
  const { stack, machine } = await running("cp1", { datastore: "etcd", upgrade: CLOSED_GATE });
  await fails(stack.set("version", NEXT_PATCH).up(), "gate");
  expect(machine("cp1").snapshots).toHaveLength(1);
  await succeeds(stack.set("version", VERSION).set("upgrade", undefined).up());
  expect(machine("cp1").runningRelease).toBe(VERSION);
  expect(machine("cp1").snapshots).toHaveLength(2);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
});

test("a revert repairs a node whose new setting keeps the gate from passing", async () => {
  const gate = `! grep -q max-pods ${CONFIG_FILE}`;
  const { stack, machine } = await running("cp1", { upgrade: { gate, gateTimeout: 5 } });
  await fails(stack.set("serverConfig", maxPods(1)).up(), "gate");
  await succeeds(stack.set("serverConfig", undefined).up());
  expect(machine("cp1").read(CONFIG_FILE)).not.toContain("max-pods");
});

test("an upgrade after a killed restart can still be rolled back", async () => {
  const { world, stack, machine } = await running("cp1");
  world.inject({ how: "kill", step: "starting k3s" });
  await fails(stack.set("serverConfig", maxPods(90)).up());
  world.crashK3s(({ version }) => version === NEXT_PATCH);
  await fails(stack.set("version", NEXT_PATCH).up(), "was rolled back");
  expect(machine("cp1").runningRelease).toBe(VERSION);
});

test("destroy keeps the data although the edit that asked for that failed", async () => {
  const { world, stack, machine } = await running("cp1");
  world.inject({ how: "lost-link", step: "looking for kubectl" });
  await fails(stack.set("removal", { keepData: true }).up());
  await succeeds(stack.destroy());
  expect(machine("cp1").exists("/var/lib/rancher/k3s/server/db/etcd")).toBe(true);
});

test("a killed minor upgrade is not taken back by a refresh", async () => {
  const { world, stack, machine } = await running("cp1", { version: OLD_MINOR, datastore: "etcd" });
  world.inject({ how: "kill", step: "starting k3s", when: "after" });
  await fails(stack.set("version", VERSION).up());
  await world.wait(60);
  await fails(stack.set("version", OLD_MINOR).up({ refresh: true }), `it has k3s ${VERSION}`);
  expect(machine("cp1").runningRelease).toBe(VERSION);
});

test("a server that has run the new minor release since a killed run is not rolled back to the old one", async () => {
  const { world, stack, machine } = await running("cp1", { version: OLD_MINOR });
  world.inject({ how: "kill", step: "starting k3s", when: "after" });
  await fails(stack.set("version", VERSION).up());
  await world.wait(60);
  world.inject({ how: "error", step: "starting k3s", when: "after" });
  await fails(stack.up());
  expect(machine("cp1").installedRelease).toBe(VERSION);
});

const FILE = { path: "/etc/example.conf", content: "abandoned\n" };
const EDITS = [
  ["a flag", "agentConfig", maxPods(90), "starting k3s"],
  ["a file", "prep.files", [FILE], FILE.path + " is missing"],
  ["a release", "nodes.w1.version", VERSION, "starting k3s"],
];

test.each([
  ...EDITS.map((edit) => [...edit, "lost-link", {}]),
  ...EDITS.map((edit) => [...edit, "kill", { refresh: true }]),
])("%s is gone after its revert (%s, %j, %s, %s, %j)", async (_title, key, value, step, how, flags) => {
  const { world, stack, machine, cordoned } = await running("cp1 w1", {
    nodes: {
      cp1: { host: "192.0.2.11", role: "server" },
      w1: { host: "192.0.2.21", role: "agent", version: "v1.34.1+k3s1" },
    },
  });
  const config = structuredClone(stack.config);
  // k3s unpacks each release that it starts into its own data directory.
  const files = () =>
    machine("w1")
      .differences()
      .filter((line) => !line.includes("/k3s/data/"));
  const view = () => [files(), machine("w1").runningFlags, machine("w1").runningRelease];
  const before = view();

  const fault = world.inject({ how, machine: "w1", step, when: "after" });
  await fails(stack.set(key, value).up());
  expect(fault.struck).toBe(true);
  await world.wait(60);
  expect(view()).not.toEqual(before);

  stack.config = config;
  await succeeds(stack.up(flags));
  expect(view()).toEqual(before);
  expect(cordoned()).toEqual([]);
  expect((await succeeds(stack.up({ refresh: true }))).steps).toEqual([]);
});

test("a cordon that a killed run left is drift", async () => {
  const { world, stack, cordoned, started } = await running("cp1 w1");
  world.inject({ how: "kill", step: "draining w1" });
  await fails(stack.set("agentConfig", maxPods(90)).up());
  expect(cordoned()).toEqual(["w1"]);
  await succeeds(stack.set("agentConfig", undefined).up({ refresh: true }));
  expect(cordoned()).toEqual([]);
  expect(started()).toEqual([]);
});

test("a drift repair whose restart fails goes back to the files that were running", async () => {
  const { world, stack, machine } = await running("cp1");
  const edited = `${machine("cp1").read(CONFIG_FILE)}debug: true\n`;
  machine("cp1").write(CONFIG_FILE, edited, "600");
  world.crashK3s(() => machine("cp1").read(CONFIG_FILE) !== edited);
  await fails(stack.up({ refresh: true }), "rolled back and runs as before");
  expect(machine("cp1").read(CONFIG_FILE)).toBe(edited);
  expect(machine("cp1").service).toBe("running");
});

test.each([
  ["a patch release", "cp1", "etcd", OLD_MINOR_PATCHED],
  ["SQLite", "cp1", "sqlite", VERSION],
  ["other members still on the old etcd", "cp1 cp2 cp3", "etcd", VERSION],
])(
  "a server that does not start goes back with %s, and a revert restarts nothing",
  async (_title, names, datastore, version) => {
    const { world, stack, started } = await running(names, { version: OLD_MINOR, datastore });
    world.crashK3s((launch) => launch.version === version);
    await fails(stack.set("version", version).up(), `was rolled back and runs as before, on ${OLD_MINOR}`);
    expect(world.machines.every(({ runningRelease }) => runningRelease === OLD_MINOR)).toBe(true);
    world.resetCounts();
    await succeeds(stack.set("version", OLD_MINOR).up());
    expect(started()).toEqual([]);
  },
);

test.each([
  ["the only member", "cp1", 0],
  ["the last member", "cp1 cp2 cp3", 2],
  ["a member whose peers cannot be asked", "cp1 cp2", 0],
])("%s is not given back an older etcd, and the snapshot is named", async (_title, names, upgradedBefore) => {
  const datastore = { type: "etcd", allowEvenServers: true };
  const { world, stack } = await running(names, { version: OLD_MINOR, datastore });
  const upgraded = () => world.machines.filter(({ runningRelease }) => runningRelease === VERSION).length;
  world.crashK3s(({ version }) => version === VERSION && upgraded() === upgradedBefore);
  await fails(stack.set("version", VERSION).up(), /not rolled back[^]*snapshot --existing before-upgrade-cp/);
  expect(world.machines.filter(({ installedRelease }) => installedRelease === VERSION)).toHaveLength(
    upgradedBefore + 1,
  );
});

test.each([
  ["cp1 w1", "etcd"],
  ["cp1 w1", "sqlite"],
  ["cp1 cp2 cp3", "etcd"],
])("a new token and a new version both apply on %s with %s", async (names, datastore) => {
  const { world, stack, ready } = await running(names, { token: "first-token", datastore });
  await succeeds(stack.set("token", "second-token").set("version", NEXT_PATCH).up());
  expect(world.cluster.datastore.token).toBe("second-token");
  expect(world.cluster.nodes.map(({ version }) => version)).toEqual(ready().map(() => NEXT_PATCH));
  expect(ready()).toEqual(names.split(" "));
  expect(world.machines.flatMap(({ snapshots }) => snapshots)).toHaveLength(1);
  expect(world.mostServersDown).toBe(1);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
});

test("a server that reboots between the rotation and its own turn comes back", async () => {
  const { world, stack, machine } = await running("cp1", { token: "first-token", datastore: "etcd" });
  world.inject({ how: "error", step: "looking for kubectl" });
  await fails(stack.set("token", "second-token").up());
  machine("cp1").reboot();
  await world.wait(60);
  expect(machine("cp1").service).toBe("running");
});

test("a rotation whose answer was lost is taken back by a revert, and agents can still join", async () => {
  const { world, stack, addMachines } = await running("cp1", { token: "first-token", datastore: "etcd" });
  world.inject({ how: "lost-link", step: "rotating the token", when: "after" });
  await fails(stack.set("token", "second-token").up());
  await succeeds(stack.set("token", "first-token").up());
  expect(world.cluster.datastore.token).toBe("first-token");
  addMachines("w1");
  await succeeds(stack.set("nodes.w1", entry("w1")).up());
});

test("after a killed rotation, a revert and another edit apply together", async () => {
  const { world, stack, machine } = await running("cp1", { token: "first-token", datastore: "etcd" });
  world.inject({ how: "kill", step: "rotating the token", when: "after" });
  await fails(stack.set("token", "second-token").up());
  await succeeds(stack.set("token", "first-token").set("serverConfig", maxPods(90)).up());
  expect([world.cluster.datastore.token, machine("cp1").service]).toEqual(["first-token", "running"]);
});

test.each(["cp1", "cp1 cp2 cp3"])("a rotation that stopped halfway on %s can be reverted", async (names) => {
  const { world, stack, ready } = await running(names, { token: "first-token", datastore: "etcd" });
  world.inject({ how: "error", step: "keeping the running files", skip: names.includes(" ") ? 1 : 0 });
  await fails(stack.set("token", "second-token").up());
  await succeeds(stack.set("token", "first-token").up());
  expect(world.cluster.datastore.token).toBe("first-token");
  for (const machine of world.machines) machine.reboot();
  await world.wait(120);
  expect(ready()).toEqual(names.split(" "));
});

test.each([
  ["etcd", /before-upgrade-\d+-etcd\.tar/],
  ["sqlite", /before-upgrade-cp1-\d+\.tar/],
])("a server on %s that is down is upgraded only after its datastore is copied", async (datastore, copy) => {
  const { stack, machine } = await running("cp1", { datastore });
  machine("cp1").stopK3s();
  await succeeds(stack.set("version", NEXT_PATCH).up());
  expect(machine("cp1").differences().join("\n")).toMatch(copy);
  expect(machine("cp1").runningRelease).toBe(NEXT_PATCH);
});

test("a node that was paused from the start, and whose first install failed, gets no generation that the state lacks", async () => {
  const { world, stack, addMachines, machine, changed } = await running("cp1");
  addMachines("w1");
  await succeeds(stack.set("nodes.w1", { ...entry("w1"), paused: true }).up());
  const mend = world.crashK3s(({ nodeName }) => nodeName === "w1");
  await fails(stack.set("nodes.w1.paused", undefined).up());
  mend();
  const hasGeneration = (name) => machine(name).read("/var/lib/k3s-pulumi/ledger.json").includes("generation/k3s");
  expect(["cp1", "w1"].filter(hasGeneration)).toEqual(["cp1"]);
  await succeeds(stack.set("nodes.w1", undefined).up());
  expect(changed()).not.toContain("w1");
});

test("generations keep the names that deployed ledgers have for them", async () => {
  const { machine } = await running("cp1");
  const names = machine("cp1")
    .read("/var/lib/k3s-pulumi/ledger.json")
    .match(/generation\/[\w-]+/g);
  expect(names).toEqual(expect.arrayContaining(["generation/claim", "generation/repository-files", "generation/k3s"]));
});
