import { describe, expect, test } from "vitest";
import { blank, CONFIG_FILE, fails, maxPods, running, shared, succeeds, VERSION } from "./support";

const UNIT = "/etc/systemd/system/k3s.service";
const SOMAXCONN = "/proc/sys/net/core/somaxconn";

describe("drift", () => {
  const scene = shared("cp1");

  test.each([
    { edit: `echo 'debug: true' >>${CONFIG_FILE}`, resource: "Install", drift: CONFIG_FILE, starts: 1 },
    {
      edit: "cd /usr/local/bin; cp k3s new; echo x >>new; mv new k3s",
      resource: "Install",
      drift: "bin/k3s",
      starts: 1,
    },
    { edit: "systemctl stop k3s", resource: "Install", drift: "stopped", starts: 1 },
    { edit: `systemctl stop k3s; rm ${UNIT}; systemctl mask k3s`, resource: "Install", drift: "masked", starts: 1 },
    { edit: "systemctl disable k3s", resource: "Install", drift: "k3s.service", starts: 0 },
    { edit: `echo 128 >${SOMAXCONN}`, resource: "Sysctls", drift: "somaxconn", starts: 0 },
  ])(
    "`$edit` is drift of $resource, and up repairs it with $starts restarts",
    async ({ edit, resource, drift, starts }) => {
      const { stack, machine, ready } = scene;
      const [cp1, label] = [machine("cp1"), `${resource} k3s-cp1`];
      const files = () => [CONFIG_FILE, UNIT, SOMAXCONN, "/usr/local/bin/k3s"].map((path) => cp1.read(path));
      const before = files();
      expect(cp1.sh(edit).status).toBe(0);

      expect((await succeeds(stack.refresh())).steps).toEqual([`refresh ${label}`]);
      expect(stack.resource(label).inputs.drift.join()).toContain(drift);
      expect(cp1.starts).toBe(0);

      expect((await succeeds(stack.up())).steps).toEqual([`update ${label}`]);
      expect(files()).toEqual(before);
      expect(cp1.starts).toBe(starts);
      expect(ready()).toEqual(["cp1"]);
      expect((await succeeds(stack.refresh())).steps).toEqual([]);
    },
  );
});

test("a node that runs another release than its binary's is drift, and no other node restarts for it", async () => {
  const older = "v1.34.1+k3s1";
  const { world, stack, machine, started } = await running("cp1 w1", { version: older });
  machine("w1").sh("cp /usr/local/bin/k3s /tmp/older");
  await succeeds(stack.set("version", VERSION).up());
  machine("w1").sh("cd /usr/local/bin; mv k3s kept; mv /tmp/older k3s; systemctl restart k3s-agent");
  await world.wait(30);
  machine("w1").sh("cd /usr/local/bin; mv kept k3s");
  world.resetCounts();

  await succeeds(stack.refresh());
  expect(stack.resource("Install k3s-w1").inputs.drift.join()).toContain(older);
  await succeeds(stack.up());
  expect(world.cluster.node("w1").version).toBe(VERSION);
  expect(started()).toEqual(["w1"]);
});

describe("a file that is listed and then unlisted", () => {
  const scene = shared("cp1");

  test.each([
    { path: "/etc/new", found: undefined, edited: undefined, left: undefined },
    { path: "/etc/overwritten", found: "the owner's", edited: undefined, left: "the owner's" },
    { path: "/etc/edited-since", found: "the owner's", edited: "an edit", left: "an edit" },
  ])("$path is left as $left", async ({ path, found, edited, left }) => {
    const { stack, machine } = scene;
    const cp1 = machine("cp1");
    if (found) cp1.write(path, found);
    await succeeds(stack.set("prep.files", [{ path, content: "ours" }]).up());
    expect(cp1.read(path)).toBe("ours");

    if (edited) cp1.write(path, edited);
    await succeeds(stack.set("prep.files", undefined).up());
    expect([cp1.read(path), cp1.starts]).toEqual([left, 0]);
  });
});

test.each(["before", "after"] as const)("destroy puts back a file whose write was cut off %s it", async (when) => {
  const path = "/etc/motd";
  const { world, stack, machine, changed } = await blank("cp1", { prep: { files: [{ path, content: "ours\n" }] } });
  machine("cp1").write(path, "the owner's\n");
  machine("cp1").markAsFound();
  world.inject({ how: "kill", step: `${path} differs`, when });
  await fails(stack.up());
  expect(machine("cp1").read(path)).toBe(when === "before" ? "the owner's\n" : "ours\n");
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test("a flag that k3s does not start with is rolled back, and the next up tries it again", async () => {
  const { world, stack, machine, ready, cordoned } = await running("cp1 w1", { agentConfig: maxPods(50) });
  const before = machine("w1").read(CONFIG_FILE);
  const stopCrashing = world.crashK3s(({ flags }) => flags["kubelet-arg"]?.includes("max-pods=51"));
  await fails(stack.set("agentConfig", maxPods(51)).up(), /w1.*rolled back/);
  expect(machine("w1").read(CONFIG_FILE)).toBe(before);
  expect(machine("w1").runningFlags["kubelet-arg"]).toContain("max-pods=50");
  expect([ready(), cordoned()]).toEqual([["cp1", "w1"], []]);

  stopCrashing();
  await succeeds(stack.up());
  expect(machine("w1").runningFlags["kubelet-arg"]).toContain("max-pods=51");
});

test("a rollback that fails too says so, and the next up brings the node back", async () => {
  const { world, stack, machine } = await running("cp1");
  const stopCrashing = world.crashK3s(() => true);
  await fails(stack.set("serverConfig", maxPods(51)).up(), /roll\w* ?back.* failed/i, "run `pulumi up`");
  stopCrashing();
  await succeeds(stack.up());
  expect(machine("cp1").runningFlags["kubelet-arg"]).toContain("max-pods=51");
});

test("a run that is killed between writing a flag and restarting leaves the restart to the next", async () => {
  const { world, stack, machine, cordoned } = await running("cp1 w1");
  world.inject({ how: "kill", machine: "w1", step: "starting k3s" });
  await fails(stack.set("agentConfig", maxPods(50)).up());
  expect(machine("w1").read(CONFIG_FILE)).toContain("max-pods=50");
  expect([machine("w1").starts, cordoned()]).toEqual([0, ["w1"]]);

  await succeeds(stack.up());
  expect(machine("w1").runningFlags["kubelet-arg"]).toContain("max-pods=50");
  expect([machine("w1").starts, cordoned()]).toEqual([1, []]);
});
