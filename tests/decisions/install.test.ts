import { expect, test } from "vitest";
import { blank, CONFIG_FILE, fails, JOIN_FILE, running, succeeds, VERSION } from "./support";

test("five blank machines become one cluster, are left alone while nothing changes, and are put back", async () => {
  const { world, stack, machine, ready, changed, inOrder } = await blank("cp1 cp2 cp3 w1 w2");
  stack.set("nodes.w1.labels", { tier: "front", "node-role.kubernetes.io/worker": "true" });
  stack.set("nodes.cp3.taints", ["dedicated=control:NoSchedule"]);
  const { outputs, log } = await succeeds(stack.up());

  expect(ready()).toEqual(["cp1", "cp2", "cp3", "w1", "w2"]);
  expect(world.cluster.members).toEqual(["cp1", "cp2", "cp3"]);
  expect(inOrder("up").slice(3).sort()).toEqual(["w1", "w2"]);
  expect(world.machines.map(({ starts }) => starts)).toEqual([1, 1, 1, 1, 1]);
  expect(log).toMatch(/\[cp2\] joining.* cp\d/);
  expect(world.cluster.node("w1").labels).toMatchObject({ tier: "front", "node-role.kubernetes.io/worker": "true" });
  expect(world.cluster.node("cp3").taints).toEqual(["dedicated=control:NoSchedule"]);
  expect(machine("cp1").stat(CONFIG_FILE).mode).toBe("600");
  expect(machine("cp1").read(JOIN_FILE)).not.toContain("cluster-init");
  expect(outputs.apiEndpoint).toBe("https://192.0.2.11:6443");
  expect(outputs.nodes.w2).toEqual({ host: "192.0.2.22", role: "agent", version: VERSION });

  world.resetCounts();
  expect((await succeeds(stack.up())).steps).toEqual([]);
  expect(world.steps).toEqual([]);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);

  await succeeds(stack.destroy());
  expect(inOrder("cordoned")).toEqual([]);
  expect(changed()).toEqual([]);
  expect(stack.state).toEqual([]);
});

test("bad input is reported whole, before any connection", async () => {
  const { world, stack } = await blank("cp1", { agentConfig: { disable: "traefik" }, verison: "x" });
  await fails(stack.up(), /k3s:verison.*"version"/, /k3s:agentConfig.disable.*servers/);
  expect(world.steps).toEqual([]);
});

test("an agent that cannot start is named with its cause, and destroy still leaves no difference", async () => {
  const { world, stack, changed } = await blank("cp1 w1");
  world.crashK3s(({ role }) => role === "agent");
  const { failed } = await fails(stack.up(), /w1.*start/, "journalctl -u k3s-agent");
  expect(failed).toEqual(["Install k3s-w1"]);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test.each([
  ["error", "cp1", "starting k3s"],
  ["lost-link", "w1", "sending k3s"],
  ["power-cut", "cp2", "starting k3s"],
  ["kill", "cp1", "starting k3s"],
] as const)("a first up that meets %s on %s after %s is finished by the next", async (how, name, step) => {
  const { world, stack, machine, ready } = await blank("cp1 cp2 w1", { datastore: { allowEvenServers: true } });
  world.inject({ how, machine: name, step, when: "after" });
  await fails(stack.up());
  if (how === "power-cut") machine(name).powerOn();
  await succeeds(stack.up());
  expect(ready()).toEqual(["cp1", "cp2", "w1"]);
  expect(world.cluster.members).toEqual(["cp1", "cp2"]);
});

test("destroy undoes a claim that never got into the state", async () => {
  const { world, stack, changed } = await blank("cp1");
  world.inject({ how: "kill", step: ({ script }) => script.includes("flock -n"), when: "after" });
  await fails(stack.up());
  expect(stack.resource("Claim k3s-cp1")).toBeUndefined();
  expect(changed()).toEqual(["cp1"]);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test("destroy outlasts a reboot after k3s has stopped", async () => {
  const { world, stack, machine, changed } = await running("cp1");
  world.inject({ how: "power-cut", step: ({ script }) => script.includes("mountinfo") });
  await fails(stack.destroy());
  machine("cp1").powerOn();
  await world.wait(30);
  expect(machine("cp1").service).not.toBe("running");
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test("protect stops destroy before it touches a node", async () => {
  const { world, stack } = await running("cp1 w1", { protect: true });
  await fails(stack.destroy(), "protect");
  expect(world.steps).toEqual([]);
});

test("destroy passes a machine only when it is declared lost, and keeps the data on request", async () => {
  const { stack, machine } = await running("cp1 w1", { removal: { keepData: true } });
  machine("w1").powerOff();
  await fails(stack.destroy(), /w1.*reach/);
  expect(stack.resource("Install k3s-w1")).toBeDefined();

  await succeeds(stack.destroy({ env: { K3S_LOST_NODES: "w1" } }));
  expect(machine("cp1").service).toBe("absent");
  expect(machine("cp1").datastore).toBeDefined();
  expect(
    machine("cp1")
      .differences()
      .filter((line) => !line.includes("/var/lib/rancher")),
  ).toEqual([]);
});
