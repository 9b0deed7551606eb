// Teardown's scripts in a real shell, with two iptables that each keep their rules in a file.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { networkKind } from "../../../providers/host/teardown/network";
import { Machine } from "../../../providers/ssh/machine";

const WANTED = { links: [], ruleMarks: ["KUBE-"], floatingAddresses: [], podRanges: [], adopted: false };

let root;
beforeEach(() => void (root = mkdtempSync(join(tmpdir(), "iptables-"))));
afterEach(() => rmSync(root, { recursive: true }));

function install(folder: string, backend: string) {
  const programs = {
    iptables: `echo 'iptables v1.8.9 (${backend})'`,
    "iptables-save": `cat ${root}/${backend}`,
    "iptables-restore": `cat >>${root}/${backend}.removed`,
    ...Object.fromEntries(["ip6tables-save", "ip", "ipset"].map((name) => [name, ":"])),
  };
  mkdirSync(join(root, folder), { recursive: true });
  for (const [name, body] of Object.entries(programs))
    writeFileSync(join(root, folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

const run = async (_step, script) =>
  spawnSync("/bin/sh", ["-ec", String(script)], { env: { PATH: `${root}/host:/usr/bin:/bin` }, encoding: "utf8" });

/** `preferences` is `prefer-bundled-bin` at each `up`. Gives the chains that were deleted from each backend. */
async function tearDown(bundledBackend: string, preferences: boolean[]) {
  install("host", "nf_tables");
  install("data/current/bin/aux", bundledBackend);
  const backends = ["nf_tables", "legacy"];
  for (const backend of backends) writeFileSync(join(root, backend), `*nat\n:KUBE-${backend} - [0:0]\nCOMMIT\n`);

  const blank = { links: "", addresses: "", rules: {}, routed: [] };
  let saved;
  for (const bundledTools of preferences)
    saved = networkKind.change(root, { ...WANTED, bundledTools }, blank, saved)?.saved ?? saved;
  const found = await networkKind.observe(new Machine("cp1", {}, { run }, {}), root, { saved });
  expect(await run("", networkKind.undo(root, found, saved).script)).toMatchObject({ status: 0 });
  const logs = backends.map((backend) => join(root, `${backend}.removed`)).filter((path) => existsSync(path));
  return logs.flatMap((path) => readFileSync(path, "utf8").match(/(?<=-X ).*/g));
}

test.each([[[true]], [[false, true]], [[true, false]]])("both backends are cleared after %j", async (preferences) => {
  expect(await tearDown("legacy", preferences)).toEqual(["KUBE-nf_tables", "KUBE-legacy"]);
});

test("one backend is cleared once", async () => {
  expect(await tearDown("nf_tables", [true])).toEqual(["KUBE-nf_tables"]);
});

test("a backend that k3s never used is left alone", async () => {
  expect(await tearDown("legacy", [false])).toEqual(["KUBE-nf_tables"]);
});
