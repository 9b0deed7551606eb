import { expect, test } from "vitest";
import { blank, succeeds } from "./support";

const bind = (options: string[]) => ({ mounts: [{ path: "/mnt/one", source: "/home", options }] });

test("a mount is made, changed and removed, from its unit's file even if systemd has loaded an older one", async () => {
  const { stack, machine } = await blank("cp1", { prep: bind([]) });
  const node = machine("cp1");
  const mounted = () => / \/mnt\/one (\S+)/.exec(node.read("/proc/self/mountinfo"))?.[1];
  await succeeds(stack.up());
  expect(mounted()).toBe("rw,relatime");

  await succeeds(stack.set("prep", bind(["noexec"])).up());
  expect(mounted()).toBe("rw,noexec,relatime");

  const unit = "/etc/systemd/system/mnt-one.mount";
  const text = node.read(unit);
  node.write(unit, text.replace("noexec,", ""));
  expect(node.sh("umount /mnt/one && systemctl daemon-reload").status).toBe(0);
  node.write(unit, text);
  await succeeds(stack.refresh());
  await succeeds(stack.up());
  expect(mounted()).toBe("rw,noexec,relatime");

  await succeeds(stack.set("prep", undefined).up());
  expect([mounted(), node.exists("/mnt/one"), node.exists(unit)]).toEqual([undefined, false, false]);
});
