// Flags that change how k3s itself behaves towards whoever drives it.
import { describe, expect, test } from "vitest";
import { blank, NEXT_PATCH, running, succeeds } from "./support";

describe("with debug, which has k3s log each kubectl command line", () => {
  test("a node can be removed", async () => {
    const { stack, ready } = await running("cp1 w1", { serverConfig: { debug: true }, agentConfig: { debug: true } });
    await succeeds(stack.set("nodes.w1", undefined).up());
    expect(ready()).toEqual(["cp1"]);
  });
});

test("a node whose name reads like a passing error can be removed", async () => {
  const { world, stack, ready } = await running("cp1");
  world.add("192.0.2.99");
  await succeeds(stack.set("nodes.geoff", { host: "192.0.2.99", role: "agent" }).up());
  await succeeds(stack.set("nodes.geoff", undefined).up());
  expect(ready()).toEqual(["cp1"]);
});

describe("with log, which has k3s write to a file", () => {
  const log = { log: "/var/log/k3s.log" };

  test("an upgrade gets its snapshot", async () => {
    const { stack, machine } = await running("cp1", { serverConfig: log });
    await succeeds(stack.set("version", NEXT_PATCH).up());
    expect(machine("cp1").snapshots).toHaveLength(1);
  });
});

test("an agent that waits for a cloud controller does not hold up the addons, of which that is one", async () => {
  const external = { "kubelet-arg": "cloud-provider=external" };
  const { world, stack, ready } = await blank("cp1 w1", {
    serverConfig: { ...external, "disable-cloud-controller": true },
    agentConfig: external,
  });
  await succeeds(stack.up());
  expect(ready()).toEqual(["cp1", "w1"]);
  // As when the controller's addon has failed, and the next run is to mend it.
  await succeeds(stack.up({ refresh: true }));

  world.cluster.patchNode("w1", { spec: { taints: null } });
  await world.wait(10);
  expect((await succeeds(stack.up({ refresh: true }))).steps.filter((step) => step.startsWith("update"))).toEqual([]);
});

test("destroy empties the folders that the k3s-selinux package made, and keeps them", async () => {
  const { stack, machine } = await blank("cp1");
  const containerd = "/var/lib/rancher/k3s/agent/containerd";
  const snapshots = `${containerd}/io.containerd.snapshotter.v1.overlayfs/snapshots`;
  machine("cp1").sh(`mkdir -p ${snapshots} /var/lib/rancher/k3s/data /var/lib/kubelet/pods /var/lib/cni /run/k3s`);
  machine("cp1").markAsFound();
  await succeeds(stack.up());
  for (const folder of [containerd, snapshots, "/var/lib/kubelet/pods"]) machine("cp1").write(`${folder}/1/file`, "");
  await succeeds(stack.destroy());
  expect(machine("cp1").differences()).toEqual([]);
});
