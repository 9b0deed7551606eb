import * as fc from "fast-check";
import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  chmodSync,
  existsSync,
  lstatSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { isShellScript, rcLocalBlock } from "../../../providers/host/prep/guest/rc-local";
import { armbianWithoutSwap, fstabWithoutSwap } from "../../../providers/host/prep/swap/edits";
import { cgroupFlags } from "../../../providers/host/prep/system/raspberry-pi";
import { editKind, linesOf } from "../../../providers/host/os/edit";

const seeded = { seed: 20261225, numRuns: 500 };
const once = (edit, text) => edit.apply(text, text);
const block = once(rcLocalBlock, "").replace("#!/bin/sh\n", "");

function texts(typical) {
  const anyBytes = fc.uint8Array({ maxLength: 12 }).map((bytes) => Buffer.from(bytes).toString("latin1"));
  const line = fc.oneof({ weight: 5, arbitrary: fc.constantFrom("", "\t", "# note", ...typical) }, anyBytes);
  const ended = fc.tuple(line, fc.constantFrom("\n", "\n", "\n", "\r\n")).map((parts) => parts.join(""));
  return fc
    .tuple(fc.array(ended, { maxLength: 8 }), fc.oneof(fc.constant(""), line))
    .map((parts) => parts.flat().join(""));
}

const rcLocals = texts([
  ...["#!/bin/sh -e", "#!/bin/bash", "\xef\xbb\xbf#!/bin/bash", "exit 0", "  exit 1", "echo hi"],
  ...block.trim().split("\n"),
  block.trim(),
]);
const fstabs = texts([
  "/swapfile none swap sw 0 0",
  "/swapfile none swap sw,noauto 0 0",
  "UUID=1\tswap\tswap\tdefaults\t0\t0",
  "/dev/sdb none swap",
  "#/old none swap sw",
  "/dev/sda1 / ext4 defaults 0 1",
]);

const edits = [
  ["rc.local", rcLocalBlock, rcLocals],
  ["fstab", fstabWithoutSwap, fstabs],
  ["cmdline.txt", cgroupFlags, texts(["console=tty1 rootwait", "quiet\tcgroup_memory=1 ", "cgroup_enable=memory"])],
  ["Armbian's zram settings", armbianWithoutSwap, texts(["ENABLED=true", "# SWAP=false", "SWAP=true", "SWAP=false"])],
];

const folder = mkdtempSync(join(tmpdir(), "k3s-pulumi-edits-"));
afterAll(() => rmSync(folder, { recursive: true }));

const shell = (script) => execFileSync("sh", ["-ec", String(script)], { encoding: "utf8" });
const here = { run: async (_step, script) => shell(script) };

/** The edit's kind, run by a real shell on a file in the test's folder. */
function onDisk(edit, path) {
  const kind = editKind("test", { ...edit, reload: undefined });
  let saved;
  return {
    async apply() {
      const change = kind.change(path, null, await kind.observe(here, path, {}), saved);
      if (change) shell(change.script);
      saved = change?.saved ?? saved;
      return change !== undefined;
    },
    undo: async () => saved && shell(kind.undo(path, await kind.observe(here, path, {}), saved).script),
  };
}

describe.each(edits)("any %s", (name, edit, anyText) => {
  test("is the same after two edits as after one", () => {
    fc.assert(
      fc.property(anyText, (text) => void expect(edit.apply(once(edit, text), text)).toBe(once(edit, text))),
      seeded,
    );
  });

  test("gets its bytes and mode back, also behind a link", async () => {
    const [real, link] = [join(folder, `real ${name}`), join(folder, `link ${name}`)];
    symlinkSync(real, link);
    const roundTrip = fc.asyncProperty(anyText, fc.constantFrom(0o644, 0o600, 0o755), async (text, mode) => {
      writeFileSync(real, text, "latin1");
      chmodSync(real, mode);
      const file = onDisk(edit, link);
      await file.apply();
      expect(readFileSync(real, "latin1")).toBe(once(edit, text));
      expect(await file.apply()).toBe(false);
      await file.undo();
      expect([readFileSync(real, "latin1"), statSync(real).mode & 0o777]).toEqual([text, mode]);
      expect(lstatSync(link).isSymbolicLink()).toBe(true);
    });
    await fc.assert(roundTrip, { ...seeded, numRuns: 15 });
  });
});

describe("rc.local", () => {
  test("keeps every line, starts with a shebang, and reaches the block", () => {
    const property = fc.property(rcLocals, (text) => {
      const edited = once(rcLocalBlock, text);
      const kept = linesOf(edited);
      for (const line of linesOf(text)) kept.splice(0, kept.indexOf(line) + 1 || expect.fail(`lost ${line}`));
      expect(edited).toMatch(/^#![^\r\n]*\n/);
      expect(edited).toContain(block);
      expect(edited.split(block)[0]).not.toMatch(/\nexit/);
    });
    fc.assert(property, seeded);
  });

  test.each([
    ["#!/bin/sh -e\necho hi\nexit 0\n\n", `#!/bin/sh -e\necho hi\n${block}exit 0\n\n`],
    ["echo hi\nexit 0", `#!/bin/sh\necho hi\n${block}exit 0`],
    ["#!/bin/sh\nexit 0\necho late\n", `#!/bin/sh\n${block}exit 0\necho late\n`],
    ["\n#!/bin/bash\necho \\", `#!/bin/bash\n${block}\n#!/bin/bash\necho \\`],
  ])("%j gets the block where it runs", (text, edited) => {
    expect(once(rcLocalBlock, text)).toBe(edited);
  });

  test("a block that was edited by hand is repaired, and leaves nothing behind", () => {
    const original = "#!/bin/sh\necho hi\nexit 0\n";
    const edited = once(rcLocalBlock, original);
    for (const damaged of [edited.replace("rshared", "private"), edited.replace(/^# END.*\n/m, "")]) {
      expect(rcLocalBlock.apply(damaged, original)).toBe(edited);
      expect(rcLocalBlock.revert(damaged, original)).toBe(original);
    }
  });

  test("one that we created is executable, and goes only if nobody has added to it", async () => {
    const path = join(folder, "rc.local");
    const untouched = onDisk(rcLocalBlock, path);
    await untouched.apply();
    expect(statSync(path).mode & 0o777).toBe(0o755);
    await untouched.undo();
    expect(existsSync(path)).toBe(false);

    const addedTo = onDisk(rcLocalBlock, path);
    await addedTo.apply();
    appendFileSync(path, "echo mine\n");
    expect(await addedTo.apply()).toBe(false);
    await addedTo.undo();
    expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["#!/bin/sh\necho mine\n", 0o755]);
  });

  test("k3s-ansible's block is replaced and brought back, and another Ansible block stays", () => {
    const managed = (body) => `# BEGIN ANSIBLE MANAGED BLOCK\n${body}\n# END ANSIBLE MANAGED BLOCK\n`;
    const theirs = managed(
      "if [ ! -e /dev/kmsg ]; then\n    ln -s /dev/console /dev/kmsg\nfi\n\nmount --make-rshared /",
    );
    const original = `#!/bin/sh -e\n${theirs}${managed("echo other")}`;
    const edited = once(rcLocalBlock, original);
    expect(edited).toBe(`#!/bin/sh -e\n${block}${managed("echo other")}`);
    expect(rcLocalBlock.revert(`${edited}echo mine\n`, original)).toBe(`${original}echo mine\n`);
  });

  test("a program in another language is told apart", () => {
    const starts = ["#!/usr/bin/python3\n", "#!/usr/bin/fish\n", "#!/usr/bin/env bash\n", "echo\n"];
    expect(starts.map(isShellScript)).toEqual([false, false, true, true]);
  });
});

describe("fstab", () => {
  test.each([
    ["/swapfile none swap sw 0 0\n", "/swapfile none swap sw,noauto 0 0\n"],
    ["UUID=1\tswap\tswap\tdefaults\r\n", "UUID=1\tswap\tswap\tdefaults,noauto\r\n"],
    ["/dev/sdb none swap", "/dev/sdb none swap noauto"],
    ["# /old none swap sw\n/dev/sda /swap ext4 rw\n", "# /old none swap sw\n/dev/sda /swap ext4 rw\n"],
  ])("%j becomes %j", (text, edited) => {
    expect(once(fstabWithoutSwap, text)).toBe(edited);
  });

  test("lines added meanwhile stay", () => {
    const original = "/swapfile none swap sw 0 0\n";
    const added = "nas:/data /data nfs rw 0 0\n/spare none swap sw,noauto\n";
    expect(fstabWithoutSwap.revert(once(fstabWithoutSwap, original) + added, original)).toBe(original + added);
  });

  test("a machine without one gets none", async () => {
    expect(await onDisk(fstabWithoutSwap, join(folder, "no fstab")).apply()).toBe(false);
  });
});

test("cmdline.txt gets the missing flags on its one line, and keeps what is added meanwhile", () => {
  const original = "console=tty1 cgroup_memory=1\r\n";
  const edited = once(cgroupFlags, original);
  expect(edited).toBe("console=tty1 cgroup_memory=1 cgroup_enable=cpuset cgroup_enable=memory\r\n");
  expect(cgroupFlags.revert(edited.replace("\r", " quiet\r"), original)).toBe("console=tty1 cgroup_memory=1 quiet\r\n");
});
