// Which runs end with verify's checks. The checks themselves need pods, and are replaced here.
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import * as verify from "../../providers/procedures/verify";
import { failed, judged } from "../../providers/procedures/verify/result";
import { blank, entry, fails, maxPods, running, succeeds } from "./support";

let checks;
const pass = () => checks.mockResolvedValue([{ check: "pods", ...judged([], "a pod starts") }]);
const fail = () => checks.mockResolvedValue([{ check: "pods", ...failed("no pod starts", "the disk is full") }]);

beforeEach(() => {
  checks = vi.spyOn(verify, "verifyCluster");
  pass();
});
afterEach(() => void checks.mockReset().mockRestore());

test.each([undefined, false, { afterUp: false, image: "example.com/busybox:1" }])(
  "none with verify: %j",
  async (value) => {
    await running("cp1", { verify: value });
    expect(checks).not.toHaveBeenCalled();
  },
);

test("the checks come last, and are given the stack file's settings", async () => {
  const config = { verify: { image: "example.com/busybox:1", timeout: 7 }, dns: { upstreams: "192.0.2.53" } };
  const { stack, ready } = await blank("cp1 w1", { ...config, apiEndpoint: "k8s.example.com" });
  checks.mockImplementation(async () => [{ check: "pods", ...judged([], `on ${ready().join(" and ")}`) }]);
  expect((await succeeds(stack.up())).log).toContain("passed   pods  on cp1 and w1");
  expect(checks.mock.calls).toMatchObject([
    [
      {
        nodes: [
          { node: { name: "cp1" }, role: "server", config: { "cluster-domain": "cluster.local" } },
          { node: { name: "w1" }, role: "agent" },
        ],
        apiEndpoint: "https://k8s.example.com:6443",
        upstreams: ["192.0.2.53"],
        image: "example.com/busybox:1",
      },
      { seconds: 7 },
    ],
  ]);
});

test("they run after an edit, a new node, a removal and a repair, and not otherwise", async () => {
  const { stack, world, machine, addMachines, contacted } = await running("cp1 w1", { verify: true });
  const runs = async (run) => {
    checks.mockClear();
    await succeeds(run());
    return checks.mock.calls.length;
  };
  expect([await runs(() => stack.up()), contacted()]).toEqual([0, []]);
  expect(await runs(() => stack.set("agentConfig", maxPods(50)).preview())).toBe(0);
  expect(await runs(() => stack.up())).toBe(1);
  addMachines("w2");
  expect(await runs(() => stack.set("nodes.w2", entry("w2")).up())).toBe(1);
  expect(await runs(() => stack.set("nodes.w2", undefined).up())).toBe(1);
  machine("w1").sh("systemctl stop k3s-agent");
  await world.wait(5);
  expect(await runs(() => stack.refresh())).toBe(0);
  expect(await runs(() => stack.up())).toBe(1);
  expect(await runs(() => stack.up())).toBe(0);
  expect(await runs(() => stack.destroy())).toBe(0);
});

test.each(["the first up", "an edit", "a repair"])(
  "after %s has failed them, no up is green until they pass",
  async (what) => {
    const { stack, machine } = await blank("cp1 w1", { verify: true });
    if (what !== "the first up") await succeeds(stack.up());
    if (what === "an edit") stack.set("agentConfig", maxPods(50));
    if (what === "a repair") {
      machine("w1").sh("systemctl stop k3s-agent");
      await succeeds(stack.refresh());
    }
    fail();
    await fails(stack.up(), /FAILED +pods +no pod starts\n +the disk is full/);
    await fails(stack.up(), "no pod starts");
    pass();
    await succeeds(stack.up());
    fail();
    await succeeds(stack.up());
  },
);
