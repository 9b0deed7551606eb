import { describe, expect, test } from "vitest";
import { provider } from "../../../providers";

const reasons = ({ failures }) => failures.map(({ reason }) => reason).join();

describe("an edit of a machine", () => {
  const vm = (...sizes) => ({ type: "vm", disks: sizes.map((size) => ({ storage: "tank", size })) });
  const check = (after, replace?) =>
    provider("ProxmoxConsent").check(
      { cluster: "c", machines: { a: vm(20, 100, 50), b: vm(20, 100, 50) } },
      { cluster: "c", machines: { a: after, b: after, added: vm(1) }, __replace: replace },
    );

  test("may grow and add disks", async () => {
    expect(reasons(await check(vm(40, 100, 50, 10)))).toBe("");
  });

  test.each([vm(20, 50), vm(20, 100), vm(10, 100, 50)])("may not leave a VM with %j", async (after) => {
    expect(reasons(await check(after))).toContain("k3s:proxmox.replace: a");
  });

  test("may drop a disk of the machine that is replaced, while the others keep theirs", async () => {
    const result = await check(vm(20), "a");
    expect(reasons(result)).toBe("");
    expect(result.inputs.machines).toEqual({ a: vm(20), b: vm(20, 100, 50), added: vm(1) });
  });

  test("may not change its type, even with consent", async () => {
    expect(reasons(await check({ type: "container" }, "a"))).toMatch(/a: a vm cannot become.*b: a vm cannot become/);
  });
});

test("a hypervisor cannot be unlisted while a container is paused", async () => {
  const check = (paused) =>
    provider("ProxmoxContainer").check(
      { hypervisors: { pve1: {} } },
      { node: { name: "a", paused }, hypervisors: { pve: {} } },
    );
  expect(reasons(await check(true))).toContain("may be on pve1");
  expect(reasons(await check(undefined))).toBe("");
});
