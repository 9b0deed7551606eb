// Pulumi's flags are harmless, or refused before anything changes.
import { expect, test } from "vitest";
import { addressOf, blank, fails, maxPods, running, succeeds } from "./support";

const HARMLESS = [
  ...["Claim", "RcLocal", "Swap", "System", "Sysctls", "Install"].flatMap((type) => [
    `${type} k3s-cp1`,
    `${type} k3s-w1`,
  ]),
  ...["Staging", "Founding", "Credentials", "Membership", "AddonRecord", "AddonRemovals", "ClusterDns"].map(
    (type) => `${type} k3s`,
  ),
];

test("replacing any resource but the Identity and the Roster restarts nothing and undoes nothing, and destroy still works", async () => {
  const { world, stack, started, changed } = await running("cp1 w1");
  const [identity, installed] = [world.cluster.datastore.identity, world.machines.map((each) => each.differences())];
  expect(
    stack.state
      .filter(({ custom }) => custom)
      .map(({ label }) => label)
      .sort(),
  ).toEqual([...HARMLESS, "Identity k3s", "Roster k3s"].sort());

  for (const label of HARMLESS) {
    const { steps } = await succeeds(stack.up({ replace: [label] }));
    expect(steps, label).toContain(`replace ${label}`);
    expect(
      world.machines.map((each) => each.differences()),
      label,
    ).toEqual(installed);
  }
  await succeeds(stack.up({ replace: HARMLESS }));
  await succeeds(stack.up({ replace: ["Claim k3s-cp1"], target: ["Claim k3s-cp1"] }));

  expect(started()).toEqual([]);
  expect(world.cluster.datastore.identity).toBe(identity);
  expect(stack.state.filter(({ pendingDelete }) => pendingDelete)).toEqual([]);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test("the Identity is never replaced", async () => {
  const { stack, started } = await running("cp1");
  const { outputs } = stack.resource("Identity k3s");
  await fails(stack.preview({ replace: ["Identity k3s"] }), "cannot be replaced");
  await fails(stack.up({ replace: ["Identity k3s"] }), "Identity is being replaced");
  expect(stack.resource("Identity k3s").outputs).toEqual(outputs);
  expect((await succeeds(stack.up())).steps).toEqual([]);
  expect(started()).toEqual([]);
});

test("nor is the Roster, which would forget a node that the same edit removes", async () => {
  const { stack, machine, ready } = await running("cp1 w1");
  await fails(stack.set("nodes.w1", undefined).up({ replace: ["Roster k3s"] }), "cannot be replaced");
  expect(ready()).toEqual(["cp1", "w1"]);
  await succeeds(stack.up());
  expect([ready(), machine("w1").differences()]).toEqual([["cp1"], []]);
});

test("an old copy that is deleted in a run of its own finds that it owns nothing", async () => {
  const { world, stack, ready } = await running("cp1 w1");
  const old = structuredClone(stack.resource("Claim k3s-cp1"));
  await succeeds(stack.up({ replace: [old.label] }));
  const { state } = stack;
  stack.state = [{ ...old, dependencies: [] }];
  await succeeds(stack.destroy());
  stack.state = state;
  expect(world.machine(addressOf("cp1")).service).toBe("running");
  expect(ready()).toEqual(["cp1", "w1"]);
});

test("a replacement whose create fails leaves the old copy the owner", async () => {
  const { world, stack, changed } = await running("cp1");
  world.inject({ how: "error", step: "looking for k3s's data" });
  await fails(stack.up({ replace: ["Install k3s-cp1"] }));
  expect((await succeeds(stack.destroy())).log).toContain("uninstalling k3s");
  expect(changed()).toEqual([]);
});

test("replacing a paused node's resources leaves the node alone", async () => {
  const { stack, machine, changed } = await running("cp1 w1");
  await succeeds(stack.set("nodes.w1.paused", true).up());
  await succeeds(stack.up({ replace: [/k3s-w1$/] }));
  expect(machine("w1").service).toBe("running");
  await succeeds(stack.set("nodes.w1.paused", undefined).up());
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test("a replaced Founding still rotates a token that the same edit changes", async () => {
  const { world, stack, ready } = await running("cp1 w1", { token: "first-token" });
  await succeeds(stack.set("token", "second-token").up({ replace: ["Founding k3s"] }));
  expect(world.cluster.datastore.token).toBe("second-token");
  expect(ready()).toEqual(["cp1", "w1"]);
});

test("a server is not wiped while it is a member, although the Roster is left out of the run", async () => {
  const { world, stack, machine } = await running("cp1 cp2 cp3");
  stack.set("nodes.cp3", undefined).set("datastore", { type: "etcd", allowEvenServers: true });
  await fails(stack.up({ target: [/k3s-cp\d$/] }), "has not left the cluster");
  expect(machine("cp3").service).toBe("running");
  await succeeds(stack.up());
  expect(world.cluster.members).toEqual(["cp1", "cp2"]);
  expect(machine("cp3").differences()).toEqual([]);
});

test("a k3s that appears after preflight is not taken over without adopt", async () => {
  const { world, stack, machine } = await blank("cp1 w1");
  const [path, unit] = ["/etc/systemd/system/k3s-agent.service", "[Service]\nExecStart=/opt/k3s agent\n"];
  world.inject({ machine: "w1", step: "sending k3s", how: () => machine("w1").write(path, unit) });
  await fails(stack.up(), /w1: .*did not install.*k3s:adopt/);
  expect(machine("w1").read(path)).toBe(unit);
});

test("a refresh that meets a node which is already declared lost names the command that works", async () => {
  const { stack, machine, ready } = await running("cp1 w1");
  machine("w1").powerOff();
  stack.set("nodes.w1", undefined).set("removal.lost", ["w1"]).set("serverConfig", maxPods(90));
  await fails(stack.up({ refresh: true }), "once without --refresh");
  await succeeds(stack.up());
  expect(ready()).toEqual(["cp1"]);
});
