// K3S_LAB_RELEASES, through the shell functions that `scripts/lab up` calls. No lab is started.
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";

const checkout = join(__dirname, "../../..");
const FRESH = "v1.34.3+k3s1";
const ASSETS = ["k3s", "k3s-airgap-images-amd64.tar.zst", "sha256sum-amd64.txt"];

describe.runIf(process.platform === "linux")("the lab's release kind", () => {
  let root;
  beforeEach(() => void (root = mkdtempSync(join(tmpdir(), "lab-releases-"))));
  afterEach(() => rmSync(root, { recursive: true }));

  function write(...paths) {
    for (const path of paths) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), path);
    }
  }

  /** Whatever would be installed or downloaded is printed instead. */
  function shell(script, releases) {
    const preamble = `set -euo pipefail
      HOSTTYPE=x86_64 gateway=unused
      . "$checkout/tests/lab/setup/all.sh"
      . "$checkout/tests/lab/machine/mirror.sh"
      ensure_programs() { echo "install $*"; }
      build_once() { "\${@:3}"; }
      in_background() { :; }
      curl() { mkdir -p "\${7%/*}" && echo "download $8"; }
      sha256sum() { :; }
      skopeo() { echo "download $2"; }`;
    const env = { PATH: process.env.PATH, checkout, K3S_LAB_CACHE: join(root, "cache"), K3S_LAB_RELEASES: releases };
    return spawnSync("bash", ["--norc", "-c", `${preamble}\n${script}`], { cwd: root, env, encoding: "utf8" });
  }

  test("serves the folder, which needs only a fresh stack's release, and fetches nothing", () => {
    write(...ASSETS.map((asset) => `my builds/${FRESH}/${asset}`));
    const up = `check_own_releases; lab=$PWD; cd /
      ensure_k3s release; link_k3s release "$lab/k3s"; mirror_releases "$lab/k3s/releases" "$lab/mirror"`;
    expect(shell(up, "my builds")).toMatchObject({ status: 0, stdout: "", stderr: "" });
    expect(readdirSync(join(root, "mirror", FRESH)).sort()).toEqual(ASSETS);
    expect(readFileSync(join(root, "mirror", FRESH, "k3s"), "utf8")).toBe(`my builds/${FRESH}/k3s`);
    expect(existsSync(join(root, "cache"))).toBe(false);
  });

  test("copies a linked release as a folder, so that a test cannot write into the original", () => {
    write("elsewhere/k3s", "builds/notes");
    symlinkSync("../elsewhere", join(root, "builds", FRESH));
    shell('link_k3s release k3s; mirror_releases "$PWD/k3s/releases" mirror', "builds");
    expect(lstatSync(join(root, "mirror", FRESH)).isDirectory()).toBe(true);
    expect(readFileSync(join(root, "mirror", FRESH, "k3s"), "utf8")).toBe("elsewhere/k3s");
  });

  test("lists what is missing and what it found, before it sets anything up", () => {
    write("builds/v1.34.1+k3s1/k3s", `builds/${FRESH}/k3s`);
    const { status, stdout, stderr } = shell("set_up_lab release", "builds");
    expect([status, stdout]).toEqual([1, ""]);
    expect(stderr.split("\n").slice(1)).toEqual([
      `  ${FRESH}/sha256sum-amd64.txt`,
      `  ${FRESH}/k3s-airgap-images-amd64.tar.zst`,
      "Found there:",
      "  v1.34.1+k3s1/k3s",
      `  ${FRESH}/k3s`,
      "",
    ]);
  });

  test.for([
    [".", "Found there:\n  nothing"],
    ["absent", "K3S_LAB_RELEASES is absent, which is not a folder"],
  ])("refuses the folder %s", ([folder, message]) => {
    const { status, stderr } = shell("set_up_lab release", folder);
    expect(status).toBe(1);
    expect(stderr).toContain(message);
  });

  test("leaves the other kinds alone", () => {
    const { stdout } = shell("set_up_lab instant; link_k3s instant k3s; readlink k3s", "absent");
    expect(stdout).toContain(join(root, "cache/k3s/instant"));
  });

  test("without the variable, downloads releases that k3s published, and the workload's image", () => {
    const { stdout } = shell("ensure_k3s release", undefined);
    expect(stdout.match(/(?<=releases\/download\/).*(?=\/k3s$)/gm)).toEqual([
      "v1.33.4%2Bk3s1",
      "v1.34.1%2Bk3s1",
      "v1.34.3%2Bk3s1",
    ]);
    expect(stdout).toContain("download docker://docker.io/library/busybox:1.37");
  });
});
