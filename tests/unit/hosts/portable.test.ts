// The same scripts with this machine's GNU tools, and with BusyBox's.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { fetchScript } from "../../../providers/host/artifacts/stage";
import { realPath, removeTrees } from "../../../providers/host/os/portable";
import { sh } from "../../../providers/ssh/shell";

const folder = realpathSync(mkdtempSync(join(tmpdir(), "portable-")));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const locate = (name: string) => spawnSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).stdout.trim();
const [busybox, unshare] = [locate("busybox"), locate("unshare")];
const applets = join(folder, "applets");
mkdirSync(applets);
if (busybox) execFileSync(busybox, ["--install", "-s", applets]);
const canMount = spawnSync("unshare", ["--mount", "true"]).status === 0;

function run(PATH: string, script: object, before: string[] = []) {
  const [program, ...args] = [...before, "sh", "-ec", String(script)];
  return spawnSync(program, args, { env: { PATH }, encoding: "utf8" });
}

describe.for([
  ["GNU", process.env.PATH, process.platform === "linux"],
  ["BusyBox", applets, Boolean(busybox)],
] as const)("with %s", ([name, path, isThere]) => {
  const home = join(folder, name);

  test.runIf(isThere)("a path is resolved through a link, though its end is missing", () => {
    mkdirSync(join(home, "real place"), { recursive: true });
    symlinkSync("real place", join(home, "link"));
    expect(run(path, realPath(`${home}/link/a/b c`)).stdout).toBe(`${home}/real place/a/b c\n`);
    expect(run(path, realPath("/nothing-here/a")).stdout).toBe("/nothing-here/a\n");
  });

  test.runIf(isThere)("trees are removed, and links are not followed", () => {
    const [tree, link, kept] = ["a tree", "a link", "kept"].map((each) => join(home, each));
    for (const each of [`${tree}/x/y z`, kept]) mkdirSync(each, { recursive: true });
    for (const each of [`${tree}/x/file`, `${kept}/file`]) writeFileSync(each, "");
    for (const each of [link, `${tree}/link`]) symlinkSync(kept, each);
    expect(run(path, removeTrees([tree, link, `${home}/missing`]))).toMatchObject({ status: 0, stderr: "" });
    expect([tree, link, `${kept}/file`].map(existsSync)).toEqual([false, false, true]);
  });

  test.runIf(isThere && canMount)("nothing on another filesystem is removed", () => {
    const disk = `${home}/tree/below/disk`;
    const script = sh`mkdir -p ${disk}; mount -t tmpfs none ${disk}; mkdir ${disk}/empty; : >${disk}/data
(${removeTrees(`${home}/tree`)}) || echo refused; ls ${disk}`;
    expect(run(path, script, [unshare, "--mount"]).stdout).toBe("refused\ndata\nempty\n");
  });
});

test.runIf(busybox)("BusyBox's wget is not given a URL with a password", () => {
  const { status, stderr } = run(applets, fetchScript("http://me:secret@127.0.0.1:1/k3s", join(folder, "k3s")));
  expect([status, stderr]).toEqual([1, expect.stringContaining("Install curl")]);
});
