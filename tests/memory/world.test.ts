// What only the model has: faults, the fake clock, people's actions, and its refusal of what it does not know.
import { expect, test } from "vitest";
import { connect, sh, waitUntil } from "../contract/product";
import { createWorld, Killed } from "./world";

const ADDRESS = "192.0.2.1";
const THREE_FILES = sh`touch /opt/a; touch /opt/b; touch /opt/c`;

async function oneMachine() {
  const world = await createWorld();
  const logIn = () => connect({ name: "one", ssh: { host: ADDRESS } });
  return { world, machine: world.add(ADDRESS), logIn };
}

test.for([
  "rsync a b",
  "rm --preserve-root /opt",
  "systemctl isolate rescue.target",
  "ip route add default via 192.0.2.254",
  "echo $((1 + 1))",
  "cat <<END",
  "sleep 1 &",
  "rsync a b 2>/dev/null || :",
])("`%s` is not modelled, and throws", async (script) => {
  const { machine } = await oneMachine();
  expect(() => machine.sh(script)).toThrow("does not model");
});

test("a gap that the product has swallowed fails the run at its end", async () => {
  const { world, logIn } = await oneMachine();
  await (await logIn()).attempt("copying", sh`rsync a b`).catch(() => undefined);
  await expect(world.endRun()).rejects.toThrow("does not model the command rsync");
});

test.for([
  ["before", []],
  [2, ["added /opt/a", "added /opt/b"]],
  ["after", ["added /opt/a", "added /opt/b", "added /opt/c"]],
] as const)("an error that strikes at %s leaves what had been done", async ([when, done]) => {
  const { world, machine, logIn } = await oneMachine();
  const fault = world.inject({ how: "error", step: "making", when });
  expect((await (await logIn()).attempt("making files", THREE_FILES)).status).toBe(1);
  expect(fault.struck).toBe(true);
  expect(machine.differences()).toEqual(done);
});

test("a fault waits for its machine and its turn, and strikes once", async () => {
  const { world, logIn } = await oneMachine();
  const elsewhere = world.inject({ how: "error", machine: "other" });
  world.inject({ how: "error", machine: "one", step: /^count/, skip: 1 });
  const machine = await logIn();
  const results = await Promise.all([1, 2, 3].map(() => machine.attempt("counting", sh`:`)));
  expect(results.map(({ status }) => status)).toEqual([0, 1, 0]);
  expect(elsewhere.struck).toBe(false);
});

test("a lost link ends the connection and not the machine", async () => {
  const { world, logIn } = await oneMachine();
  const first = await logIn();
  world.inject({ how: "lost-link" });
  await expect(first.run("making files", THREE_FILES)).rejects.toThrow("connection was lost");
  expect(await (await logIn()).run("asking", sh`echo here`)).toBe("here\n");
});

test("a power cut lasts until the machine is switched on, and takes what was in memory", async () => {
  const { world, machine, logIn } = await oneMachine();
  world.inject({ how: "power-cut", step: "making", when: "after" });
  await expect((await logIn()).run("making files", sh`touch /opt/a /run/b; modprobe overlay`)).rejects.toThrow();
  await expect(logIn()).rejects.toThrow("timed out");
  machine.powerOn();
  expect(machine.differences()).toEqual(["added /opt/a"]);
});

test("after a kill nothing reaches a machine and no wait goes on, until the next run", async () => {
  const { world, machine, logIn } = await oneMachine();
  const connected = await logIn();
  const waiting = waitUntil({ node: "one", what: "nothing", seconds: 3600 }, async () => "never").catch(
    (error) => error,
  );
  world.inject({ how: "kill" });
  await expect(connected.run("making files", THREE_FILES)).rejects.toThrow(Killed);
  await expect(connected.run("making files", THREE_FILES)).rejects.toThrow(Killed);
  expect(await waiting).toBeInstanceOf(Killed);
  expect(machine.differences()).toEqual([]);
  await world.endRun();
  await (await logIn()).run("making files", THREE_FILES);
  expect(machine.exists("/opt/c")).toBe(true);
});

test("an hour's wait runs to its end on the fake clock", async () => {
  await createWorld();
  const start = Date.now();
  await expect(waitUntil({ node: "one", what: "nothing", seconds: 3600 }, async () => "never")).rejects.toThrow(
    "never",
  );
  expect(Date.now() - start).toBeGreaterThan(3_600_000);
});

test("differences take in content, mode, removals and the kernel", async () => {
  const { machine } = await oneMachine();
  machine.write("/etc/os-release", "ID=other\n");
  machine.sh("chmod 600 /etc/fstab; rmdir /opt; modprobe overlay; echo 1 >/proc/sys/vm/swappiness");
  expect(machine.differences()).toEqual([
    "changed /etc/fstab",
    "changed /etc/os-release",
    "removed /opt",
    "added module overlay",
    "changed sysctl vm/swappiness",
  ]);
});

test("a wiped machine is blank, and shows another host key", async () => {
  const { machine } = await oneMachine();
  const { hostKey } = machine;
  machine.write("/opt/a", "");
  machine.wipe();
  expect(machine.exists("/opt/a")).toBe(false);
  await expect(connect({ name: "one", ssh: { host: ADDRESS, hostKey } })).rejects.toThrow("host key");
});

test("a renumbered machine answers only at its new address, with the same disk and host key", async () => {
  const { world, machine, logIn } = await oneMachine();
  const { hostKey } = machine;
  machine.write("/opt/mine", "kept");
  world.renumber(ADDRESS, "192.0.2.2");
  await expect(logIn()).rejects.toThrow(ADDRESS);
  const moved = await connect({ name: "one", ssh: { host: "192.0.2.2", hostKey } });
  expect((await moved.attempt("reading", sh`cat /opt/mine`)).stdout).toBe("kept");
  expect(machine.host.address).toBe("192.0.2.2");
});

test.for([true, false])("a wipe empties the disk, and keeps the host key: %s", async (keepHostKey) => {
  const { machine } = await oneMachine();
  const { hostKey } = machine;
  machine.write("/opt/mine", "lost");
  machine.wipe({ keepHostKey });
  expect([machine.exists("/opt/mine"), machine.hostKey === hostKey]).toEqual([false, keepHostKey]);
});
