// The scripts run in a real shell, whose only package managers are made of a few lines of shell.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import {
  packageChanges,
  patcherOf,
  PATCHERS,
  pendingUpgrades,
  upgradePackages,
} from "../../../providers/host/patching";
import { Machine } from "../../../providers/ssh/machine";
import { recordedMachine } from "../prep/recorded-machine";

/** `programs` are the bodies of scripts on the PATH, and /etc is a folder of the test's. */
function machineWith(programs: Record<string, string>) {
  const folder = mkdtempSync(join(tmpdir(), "patching-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ["bin", "etc"]) mkdirSync(join(folder, name));
  for (const name of ["apt-get", "dpkg", "dnf", "yum", "zypper", "pacman", "pacman-conf", "rpm", "apk"])
    writeFileSync(join(folder, "bin", name), `#!/bin/sh\n${programs[name] ?? ""}\n`, { mode: 0o755 });
  const run = async (_step, script) =>
    spawnSync("sh", ["-ec", String(script).replaceAll(" /etc ", ` ${folder}/etc `)], {
      cwd: folder,
      encoding: "utf8",
      env: { PATH: `${folder}/bin:/usr/bin:/bin` },
    });
  const read = (path) => readFileSync(join(folder, path), "utf8");
  return { machine: new Machine("w1", { host: "192.0.2.1" }, { run }, {}), read };
}

const prints = (word, text, status = 0) => `case "$*" in *${word}*) printf '${text}'; exit ${status} ;; esac`;

test.each([
  ["apt-get", prints("upgrade", "Reading...\\nInst curl [1] (2 Debian [amd64])\\nConf curl (2)\\nConf kernel (6)\\n")],
  [
    "dnf",
    prints(
      "check-update",
      "\\ncurl.x86_64  2-1  baseos\\nkernel.x86_64\\n    6-1  baseos\\nObsoleting Packages\\nold.noarch 1 b\\n",
      100,
    ),
  ],
  [
    "zypper",
    prints(
      "list-updates",
      "S | Repository | Name | Current\\n--+--\\nv | Main Update | curl   | 1\\nv | Main | kernel | 5\\n",
    ),
  ],
  ["pacman", prints("-Qu", "curl 1 -> 2\\nheld 1 -> 2 [ignored]\\nkernel 5 -> 6\\n")],
  [
    "apk",
    prints(
      "--simulate",
      "( 1/12) Upgrading curl@edge (1-r0 -> 2-r0)\\n(12/12) Installing kernel (6-r0)\\nOK: 9 MiB\\n",
    ),
  ],
])("%s's pending upgrades are read, and none is no error", async (manager, program) => {
  expect(await pendingUpgrades(machineWith({ [manager]: program }).machine, PATCHERS[manager])).toEqual([
    "curl",
    "kernel",
  ]);
  expect(await pendingUpgrades(machineWith({}).machine, PATCHERS[manager])).toEqual([]);
});

test.each(Object.keys(PATCHERS))(
  "a repository that %s cannot reach is an error, and never up to date",
  async (manager) => {
    const { machine } = machineWith({ [manager]: "echo 'no route to mirror' >&2; exit 1" });
    await expect(pendingUpgrades(machine, PATCHERS[manager])).rejects.toThrow(
      /w1: looking for upgrades failed:\n.*no route/,
    );
  },
);

test.each(["dnf", "zypper"])(
  "an edit that %s moves aside is put back, and a failed upgrade reports what it changed",
  async (manager) => {
    const { machine, read } = machineWith({
      rpm: "if [ -e upgraded ]; then echo 'app 2'; else echo 'app 1'; fi",
      [manager]:
        "sleep 0.05; touch upgraded; echo mine >'etc/a b.rpmsave'; echo theirs >'etc/a b'; echo 'disk full'; exit 1",
    });
    const changes = [];
    await expect(upgradePackages(machine, PATCHERS[manager], (lines) => changes.push(...lines))).rejects.toThrow(
      "disk full",
    );
    expect([changes, read("etc/a b"), read("etc/a b.rpmnew")]).toEqual([["app 1 → 2"], "mine\n", "theirs\n"]);
  },
);

test("changes name upgrades, new packages and removed ones, also among several kernels", () => {
  expect(
    packageChanges("curl 1\nkernel 4\nkernel 5\nold 1\nsame 1\n", "curl 2\nkernel 5\nkernel 6\nnew 1\nsame 1\n"),
  ).toEqual(["curl 1 → 2", "kernel 4 → 6", "new 1 installed", "old 1 removed"]);
});

test("a read-only system is refused with the name of its own updater", async () => {
  const answers = { "for updater in": "rpm-ostree upgrade\n" };
  await expect(patcherOf(recordedMachine({ survey: ["", "dnf"], answers }))).rejects.toThrow(
    "its /usr is read-only. Update it with `rpm-ostree upgrade`",
  );
});
