// Nodes whose address is not on the default route's interface, which is the one that flannel takes by itself.
import { describe, expect, test } from "vitest";
import { addressOf, blank, CONFIG_FILE, entry, maxPods, running, succeeds } from "./support";

const FLAG = 'flannel-iface: "eth0"';

const behindNat = (scene, ...names: string[]) =>
  names.forEach((name) => (scene.machine(name).host.hardware.nat = true));
const withFlag = (scene, ...names: string[]) =>
  names.filter((name) => scene.machine(name).read(CONFIG_FILE).includes(FLAG));

describe("in a new cluster", () => {
  test("those nodes get flannel-iface, and keep it with no drift until destroy", async () => {
    const scene = await blank("cp1 cp2 cp3 w1 w2");
    behindNat(scene, "cp1", "cp2", "w1");
    const { log } = await succeeds(scene.stack.up());
    expect(withFlag(scene, "cp1", "cp2", "cp3", "w1", "w2")).toEqual(["cp1", "cp2", "w1"]);
    expect(log).not.toContain("warning");

    scene.world.resetCounts();
    await succeeds(scene.stack.refresh());
    await succeeds(scene.stack.set("nodes.w1.labels", { disk: "ssd" }).up());
    expect(scene.started()).toEqual([]);
    await succeeds(scene.stack.destroy());
    expect(scene.changed()).toEqual([]);
  });

  test.each([
    ["flannel-iface", { "flannel-iface": "nat0" }],
    ["flannel-external-ip", { "flannel-external-ip": true }],
  ])("the user's %s is left to decide", async (_flag, serverConfig) => {
    const scene = await blank("cp1", { serverConfig });
    behindNat(scene, "cp1");
    await succeeds(scene.stack.up());
    expect(withFlag(scene, "cp1")).toEqual([]);
    expect((await succeeds(scene.stack.refresh())).log).not.toContain("warning");
  });

  test("a node whose `interface` is taken out of the stack file stays on it", async () => {
    const scene = await blank("cp1", { nodes: { cp1: { ...entry("cp1"), interface: "eth0" } } });
    behindNat(scene, "cp1");
    await succeeds(scene.stack.up());
    await succeeds(scene.stack.set("nodes.cp1.interface", undefined).up());
    expect(withFlag(scene, "cp1")).toEqual(["cp1"]);
  });
});

describe("in a cluster that runs on the default route's interface", () => {
  async function unflagged() {
    const scene = await running("cp1 w1");
    behindNat(scene, "cp1", "w1");
    for (const name of ["cp1", "w1"]) scene.machine(name).reboot();
    await scene.world.wait(60);
    scene.world.resetCounts();
    return scene;
  }
  const advice = `flannel on w1 uses nat0 (10.0.2.15), but the node's address is ${addressOf("w1")}. Set k3s:nodes.w1.interface to eth0.`;

  test("refresh and up name the setting, and restart nothing for it", async () => {
    const scene = await unflagged();
    expect((await succeeds(scene.stack.refresh())).log).toContain(advice);
    expect((await succeeds(scene.stack.set("nodes.w1.labels", { disk: "ssd" }).up())).log).toContain(advice);
    expect(scene.started()).toEqual([]);
  });

  test("neither a restart for another reason nor a new node splits it over two networks", async () => {
    const scene = await unflagged();
    scene.addMachines("w2");
    behindNat(scene, "w2");
    const { log } = await succeeds(scene.stack.set("agentConfig", maxPods(50)).set("nodes.w2", entry("w2")).up());
    expect(withFlag(scene, "cp1", "w1", "w2")).toEqual([]);
    expect(log).toContain("set k3s:nodes.w2.interface to eth0");
  });

  test("the setting moves it, and ends the warning", async () => {
    const scene = await unflagged();
    await succeeds(scene.stack.set("nodes.cp1.interface", "eth0").set("nodes.w1.interface", "eth0").up());
    expect(withFlag(scene, "cp1", "w1")).toEqual(["cp1", "w1"]);
    expect((await succeeds(scene.stack.refresh())).log).not.toContain("warning");
  });
});
