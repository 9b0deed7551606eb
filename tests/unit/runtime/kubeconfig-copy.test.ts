import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { kubeconfigCopyKind as kind, PROFILE } from "../../../providers/host/runtime/kubeconfig-copy";

const found = { home: "/home/ops", owner: "1000:1000", hasFolder: true, source: "new" };
const saved = { folder: "/home/ops/.kube", madeFolder: false, written: ["old"] };

test.each([
  ["a missing copy is written", "", undefined, "/home/ops/.kube/config is missing"],
  ["our copy is renewed", "old", saved, "/home/ops/.kube/config is out of date"],
  ["a current copy is left", "new", saved, undefined],
  ["the user's own file is left", "theirs", undefined, undefined],
  ["a copy that the user edited is left", "edited", saved, undefined],
])("%s", (_title, copy, before, what) => {
  expect(kind.change("ops", null, { ...found, copy }, before)?.what).toBe(what);
});

test("undo removes only our own copy", () => {
  const removes = (copy) => String(kind.undo("ops", { ...found, copy }, saved).script).includes("rm ");
  expect(["old", "edited"].map(removes)).toEqual([true, false]);
});

test.each([
  ["is kept from a config file that they may not read", "/no/such/file", "/dev/null"],
  ["reads one that they may", "/dev/null", "unset"],
])("a user's kubectl %s, and no other command is affected", (_title, config, seen) => {
  const script = `kubectl() { echo "\${K3S_CONFIG_FILE-unset}"; }
${PROFILE.replace("/etc/rancher/k3s/config.yaml", config)}
echo "\${K3S_CONFIG_FILE-unset}"
kubectl`;
  expect(execFileSync("/bin/sh", [], { input: script, env: {}, encoding: "utf8" })).toBe(`unset\n${seen}\n`);
});
