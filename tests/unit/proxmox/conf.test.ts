import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { lockIn, missingKeys, withLines, withoutLines } from "../../../providers/host/proxmox/conf";

const OURS =
  "lxc.apparmor.profile: unconfined\nlxc.cgroup2.devices.allow: a\nlxc.cap.drop: \nlxc.mount.auto: proc:rw sys:rw\n";

describe("a container's configuration", () => {
  test("gets the lines at the end of its main section", () => {
    const rest = "\n[pve:pending]\nmemory: 1\n\n[old]\nlxc.cap.drop:\n";
    expect(withLines(`#Notes\narch: amd64\n${rest}`).conf).toBe(`#Notes\narch: amd64\n${OURS}${rest}`);
  });

  test("gets them on lines of their own when it ends without a line end", () => {
    expect(withLines("arch: amd64").conf).toBe(`arch: amd64\n${OURS}`);
  });

  test.each([
    ["lxc.apparmor.profile = unconfined\r", "lxc.apparmor.profile", true],
    ["lxc.apparmor.profile: unconfined\nlxc.apparmor.profile: generated", "lxc.apparmor.profile", false],
    ["#lxc.apparmor.profile: unconfined", "lxc.apparmor.profile", false],
    ["[snap]\nlxc.apparmor.profile: unconfined", "lxc.apparmor.profile", false],
    ['lxc.mount.auto: "proc:rw sys:rw"', "lxc.mount.auto", true],
    ["lxc.mount.auto: sys:rw  cgroup:rw\nlxc.mount.auto=proc:rw", "lxc.mount.auto", true],
    ["lxc.mount.auto: proc:rw sys:rw\nlxc.mount.auto: sys:ro", "lxc.mount.auto", false],
    ["lxc.mount.auto: proc:rw sys:rw\nlxc.mount.auto:", "lxc.mount.auto", false],
    ["lxc.cap.drop: sys_time\nlxc.cap.drop:", "lxc.cap.drop", true],
    ["lxc.cap.drop:\nlxc.cap.drop: sys_time", "lxc.cap.drop", false],
    [
      "lxc.cgroup2.devices.allow: a *:* rwm\nlxc.cgroup2.devices.allow: c 10:200 rwm",
      "lxc.cgroup2.devices.allow",
      true,
    ],
    ["lxc.cgroup2.devices.allow: a\nlxc.cgroup2.devices.deny: a", "lxc.cgroup2.devices.allow", false],
    ["lxc.cgroup.devices.allow: a", "lxc.cgroup2.devices.allow", false],
  ])("%j settles %s: %s", (conf, key, settled) => {
    expect(!missingKeys(`${conf}\n`).includes(key)).toBe(settled);
  });

  test("keeps what the user has added since", () => {
    const { conf, own } = withLines("arch: amd64\n");
    expect(withoutLines(`${conf}lxc.cap.drop: sys_time\n`, own)).toBe("arch: amd64\nlxc.cap.drop: sys_time\n");
  });

  test("is locked by its main section alone", () => {
    expect(lockIn("arch: amd64\nlock: backup\n")).toBe("backup");
    expect(lockIn("#lock: backup\n\n[snap]\nlock: snapshot\n")).toBeUndefined();
  });
});

describe("any configuration", () => {
  const values = {
    "lxc.apparmor.profile": ["unconfined", "'unconfined'", "generated"],
    "lxc.cgroup2.devices.allow": ["a", "c 10:200 rwm", ""],
    "lxc.cgroup2.devices.deny": ["a", "c 1:11 rwm"],
    "lxc.cap.drop": ["", '""', "sys_time mac_admin"],
    "lxc.mount.auto": ["proc:rw sys:rw", '"sys:rw proc:rw"', "proc:mixed", "cgroup:rw", ""],
    "lxc.mount.entry": ["/dev/kmsg dev/kmsg none bind"],
  };
  const settings = Object.entries(values).flatMap(([key, choices]) =>
    choices.flatMap((value) => [": ", " = ", ":"].map((separator) => key + separator + value)),
  );
  const note = fc.string({ unit: "binary-ascii" }).map((text) => `#${text.replaceAll("\n", "")}`);
  const line = fc.oneof(
    fc.constantFrom(...settings),
    fc.constantFrom(...settings),
    fc.constantFrom("", "cores: 2"),
    note,
  );
  const section = fc.array(line, { maxLength: 12 }).map((lines) => lines.map((text) => `${text}\n`).join(""));
  const later = fc.tuple(fc.constantFrom("[pve:pending]", "[snap-1]"), section).map((parts) => parts.join("\n"));
  const rest = fc.array(later, { maxLength: 2 }).map((sections) => sections.join("\n"));
  const forAll = (property) =>
    fc.assert(
      fc.property(section, rest, section, (...parts) => void property(...parts)),
      { seed: 7, numRuns: 500 },
    );

  /** The order and spelling that Proxmox writes a main section in. */
  const rewritten = (main) => {
    const starting = (pattern) => main.split("\n").filter((text) => pattern.test(text));
    const raw = starting(/^lxc\./).map((text) => text.replace(/^([\w.]+)\s*[:=]\s*/, "$1: "));
    return [...starting(/^#/), ...starting(/^cores/), ...raw, ""].join("\n");
  };

  test("is complete after one edit, and a second changes nothing", () =>
    forAll((main, after) => {
      const once = withLines(main + after);
      expect(missingKeys(once.conf)).toEqual([]);
      expect(withLines(once.conf, once.own)).toEqual(once);
    }));

  test("gets the same lines whatever its snapshots say, and they stay as they are", () =>
    forAll((main, after) => expect(withLines(main + after).conf).toBe(withLines(main).conf + after)));

  test("comes back byte for byte", () =>
    forAll((main, after) => {
      const { conf, own } = withLines(main + after);
      expect(withoutLines(conf, own)).toBe(main + after);
    }));

  test("loses nothing when an edit was recorded and never written", () =>
    forAll((main, after) => expect(withoutLines(main + after, withLines(main + after).own)).toBe(main + after)));

  test("has no drift after Proxmox has rewritten it, and comes back as Proxmox would write it", () =>
    forAll((main) => {
      const { conf, own } = withLines(main);
      expect(missingKeys(rewritten(conf))).toEqual([]);
      expect(withoutLines(rewritten(conf), own)).toBe(rewritten(main));
    }));

  test("keeps later lines of the user's that say something else, through mending and undo", () =>
    forAll((main, _after, more) => {
      const added = rewritten(more).replace(/^(?!lxc.*(generated|sys_time|mixed|deny)).*\n/gm, "");
      const first = withLines(rewritten(main));
      const repaired = withLines(first.conf + added, first.own);
      expect(missingKeys(repaired.conf)).toEqual([]);
      expect(withoutLines(repaired.conf, repaired.own)).toBe(rewritten(main) + added);
    }));
});
