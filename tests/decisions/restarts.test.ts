import { describe, expect, test } from "vitest";
import { fails, maxPods, running, shared, succeeds } from "./support";

const restartingFile = { files: [{ path: "/etc/plugin.conf", content: "on\n", restarts: true }] };

describe("edits of a running cluster", () => {
  const scene = shared("cp1 w1 w2");

  test.each([
    ["agentConfig", maxPods(50), ["w1", "w2"]],
    ["serverConfig", maxPods(50), ["cp1"]],
    ["nodes.w2.config", { "protect-kernel-defaults": false }, ["w2"]],
    ["nodes.w1.prep", restartingFile, ["w1"]],
    ["prep.sysctl", { "vm.swappiness": "10" }, []],
    ["upgrade.maxUnavailable", 2, []],
  ])("a change of %s to %j restarts %j", async (key, value, expected) => {
    const { stack, started, ready, cordoned } = scene;
    const { steps } = await succeeds(stack.set(key, value).up());
    expect(started()).toEqual(expected);
    expect(steps.filter((step) => step.includes("Install"))).toEqual(
      expected.map((name) => `update Install k3s-${name}`),
    );
    expect([ready(), cordoned()]).toEqual([["cp1", "w1", "w2"], []]);
  });

  test("the preview of a flag shows only the node concerned, and contacts none", async () => {
    const { world, stack } = scene;
    const { steps } = await succeeds(stack.set("nodes.w1.config", { debug: true }).preview());
    stack.set("nodes.w1.config", undefined);
    expect(steps).toEqual(["update Install k3s-w1"]);
    expect(world.steps).toEqual([]);
  });

  test("labels and taints change on the live Node with no restart, and other people's stay", async () => {
    const { world, stack, started } = scene;
    const mark = (labels, taints) => succeeds(stack.set("nodes.w1.labels", labels).set("nodes.w1.taints", taints).up());
    world.cluster.patchNode("w1", { metadata: { labels: { team: "theirs" } } });
    await mark({ tier: "front", zone: "a" }, ["gpu=yes:NoSchedule", "slow:PreferNoSchedule"]);
    await mark({ tier: "back" }, ["gpu=no:NoSchedule"]);

    const { labels, taints } = world.cluster.node("w1");
    expect([labels.tier, labels.zone, labels.team]).toEqual(["back", undefined, "theirs"]);
    expect(taints).toEqual(["gpu=no:NoSchedule"]);
    expect(started()).toEqual([]);
  });
});

test.each([
  { names: "cp1 w1", drain: {}, events: ["cordoned", "stopped", "up", "uncordoned"] },
  { names: "cp1 w1", drain: { enabled: false }, events: ["stopped", "up"] },
  { names: "cp1", drain: {}, events: ["stopped", "up"] },
])("a restart among $names with drain $drain goes $events", async ({ names, drain, events }) => {
  const { world, stack } = await running(names, { upgrade: { drain } });
  world.cluster.addPod({ name: "web", node: "cp1" });
  await succeeds(stack.set("serverConfig", maxPods(50)).up());
  expect(world.events.filter((event) => /^cp1 (\w*cordoned|stopped|up)$/.test(event))).toEqual(
    events.map((event) => `cp1 ${event}`),
  );
  expect(world.cluster.pods.map(({ node }) => node)).toEqual([events.includes("cordoned") ? "w1" : "cp1"]);
});

test("a drain that a budget blocks names it, uncordons and restarts nothing, until there is room", async () => {
  const { world, stack, started, cordoned } = await running("cp1 w1", { upgrade: { drain: { timeout: 3 } } });
  world.cluster.addPod({ name: "web", node: "w1" });
  const budget = world.cluster.addBudget({ name: "keep-web", pods: ["web"] });
  await fails(stack.set("agentConfig", maxPods(50)).up(), "PodDisruptionBudget default/keep-web");
  expect([started(), cordoned()]).toEqual([[], []]);

  budget.disruptionsAllowed = 1;
  await succeeds(stack.up());
  expect(started()).toEqual(["w1"]);
});

test("a pod that no controller would bring back is evicted only by force", async () => {
  const { world, stack, started, cordoned } = await running("cp1 w1");
  world.cluster.addPod({ name: "bare", node: "w1", owner: "none" });
  await fails(stack.set("agentConfig", maxPods(50)).up(), "default/bare", "force");
  expect([started(), cordoned(), world.cluster.pods.length]).toEqual([[], [], 1]);

  await succeeds(stack.set("upgrade.drain.force", true).up());
  expect([started(), world.cluster.pods]).toEqual([["w1"], []]);
});

test("a gate that one run could not pass holds the next, which does not restart that node again", async () => {
  const upgrade = { gate: "test -e /run/rebuilt", gateTimeout: 1 };
  const { world, stack, machine, started } = await running("cp1 w1 w2", { upgrade });
  await fails(stack.set("agentConfig", maxPods(55)).up(), "k3s:upgrade.gate");
  await fails(stack.up(), "k3s:upgrade.gate");
  expect(started()).toEqual(["w1"]);

  machine("cp1").write("/run/rebuilt", "");
  await succeeds(stack.up());
  expect(world.machines.map(({ starts }) => starts)).toEqual([0, 1, 1]);
  expect(world.cluster.nodes.filter(({ annotations }) => "k3s-pulumi/awaits-gate" in annotations)).toEqual([]);
});

test("a new token is rotated, reaches every node unchanged and is never shown", async () => {
  const token = `it's "$HOME" 100% \`id\` #1: {a}`;
  const { world, stack, machine, ready } = await running("cp1 cp2 cp3 w1");
  const { log } = await succeeds(stack.set("token", token).up());
  expect(world.cluster.datastore.token).toBe(token);
  expect(machine("cp3").read("/var/lib/rancher/k3s/server/token")).toContain(`::server:${token}`);
  expect(world.machines.map(({ runningFlags, starts }) => [runningFlags.token, starts])).toEqual(
    world.machines.map(() => [[token], 1]),
  );
  expect([world.mostServersDown, ready().length]).toEqual([1, 4]);
  expect(log).not.toContain("100%");
});

test.each(["before", "after"] as const)("a rotation that is killed %s its command happens once", async (when) => {
  const { world, stack, machine, ready } = await running("cp1 w1");
  const isRotation = ({ script }) => script.includes("token rotate");
  world.inject({ how: "kill", step: isRotation, when });
  await fails(stack.set("token", "second-token").up());
  world.resetCounts();

  await succeeds(stack.up());
  expect(world.steps.filter(isRotation)).toHaveLength(when === "before" ? 1 : 0);
  expect(world.cluster.datastore.token).toBe("second-token");
  expect(machine("w1").runningFlags.token).toEqual(["second-token"]);
  expect(ready()).toEqual(["cp1", "w1"]);
});

test("certificates are renewed on request, and as drift when they near their end", async () => {
  const { world, stack, started } = await running("cp1");
  const first = stack.outputs.kubeconfig;
  const { outputs } = await succeeds(stack.set("rotateCertificates", "once").up());
  expect(outputs.kubeconfig).not.toBe(first);
  expect(started()).toEqual(["cp1"]);

  world.skipDays(300);
  const { steps } = await succeeds(stack.refresh());
  expect(steps.sort()).toEqual(["refresh Credentials k3s", "refresh Install k3s-cp1"]);
  expect((await succeeds(stack.up())).outputs.kubeconfig).not.toBe(outputs.kubeconfig);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
});
