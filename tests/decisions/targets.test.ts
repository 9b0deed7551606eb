// `destroy --target --target-dependents` takes no node that it does not name, and nothing out of the cluster.
import { expect, test } from "vitest";
import { blank, fails, maxPods, running, succeeds, VERSION } from "./support";

const addons = {
  manifests: { web: { objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "web" } }] } },
};

test.each([
  { target: "Install k3s-cp2", wiped: ["cp2"] },
  { target: "NodePrep k3s-cp1", wiped: ["cp1"] },
  { target: "Sysctls k3s-w1", wiped: ["w1"] },
  { target: "Staging k3s", wiped: [] },
  { target: "Founding k3s", wiped: [] },
  { target: "Credentials k3s", wiped: [] },
])("destroying $target wipes $wiped, and the next up heals that", async ({ target, wiped }) => {
  const names = ["cp1", "cp2", "cp3", "w1"];
  const { world, stack, machine, ready, started } = await running(names.join(" "));
  const { identity } = world.cluster.datastore;
  await succeeds(stack.destroy({ target: [target], targetDependents: true }));
  expect(names.filter((name) => machine(name).service === "absent")).toEqual(wiped);

  await succeeds(stack.up());
  expect(world.cluster.datastore.identity).toBe(identity);
  expect(world.cluster.members.toSorted()).toEqual(["cp1", "cp2", "cp3"]);
  expect([ready(), started()]).toEqual([names, wiped]);
});

test("no addon depends on a node", async () => {
  const { stack } = await running("cp1 w1", { addons, apiTunnel: false });
  expect(stack.state.map(({ label }) => label).join()).toContain("ConfigMap");
  const { steps } = await succeeds(stack.destroy({ target: [/k3s-w1$/], targetDependents: true }));
  expect(steps.filter((step) => !step.endsWith("k3s-w1"))).toEqual(["delete Membership k3s"]);
});

test("no new cluster is initialized in place of the only server that was destroyed", async () => {
  const { stack, machine } = await running("cp1 w1");
  await succeeds(stack.destroy({ target: ["NodePrep k3s-cp1"], targetDependents: true }));
  await fails(stack.up(), "k3s-pulumi restore", "pulumi destroy");
  expect([machine("cp1").datastore, machine("w1").service]).toEqual([undefined, "running"]);
});

test("protect stops a targeted destroy before the node", async () => {
  const { stack, machine } = await running("cp1 w1", { protect: true });
  await fails(
    stack.destroy({ target: ["NodePrep k3s-w1"], targetDependents: true, continueOnError: true }),
    "protected",
  );
  expect(machine("w1").service).toBe("running");
});

test("with --continue-on-error, nothing is installed after a preparation has failed", async () => {
  const { world, stack, started } = await blank("cp1 w1");
  world.inject({ how: "lost-link", machine: "w1", step: /sysctl/ });
  await fails(stack.up({ continueOnError: true }));
  expect(started()).toEqual([]);
});

test("nor is an agent restarted after a server has failed", async () => {
  const { world, stack, started } = await running("cp1 w1");
  world.inject({ how: "lost-link", machine: "cp1", step: "looking for k3s's data" });
  await fails(stack.set("serverConfig", maxPods(90)).set("agentConfig", maxPods(80)).up({ continueOnError: true }));
  expect(started()).toEqual([]);
});

test("a cluster is not initialized on a server whose preparation is left out", async () => {
  const { stack, started } = await blank("cp1");
  await fails(stack.up({ exclude: ["Sysctls k3s-cp1"] }), "not specified");
  expect(started()).toEqual([]);
});

test("an upgrade is reverted after a targeted replacement has failed before it", async () => {
  const { world, stack, machine } = await running("cp1");
  world.inject({ how: "error", machine: "cp1", step: "looking for k3s's data" });
  await fails(stack.set("version", "v1.35.0+k3s1").up({ targetReplace: ["Install k3s-cp1"] }));
  await succeeds(stack.set("version", VERSION).up());
  expect([machine("cp1").runningRelease, machine("cp1").starts]).toEqual([VERSION, 0]);
});
