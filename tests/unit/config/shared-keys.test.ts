import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { fromStackConfig } from "../../../config/stack";

const SHARED = { packages: ["nfs-common"], sysctl: { "vm.swappiness": 1, "fs.aio-max-nr": 9 } };

function warningsWith(prep: object): string[] {
  const folder = mkdtempSync(join(tmpdir(), "k3s-shared-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const projectFile = join(folder, "Pulumi.yaml");
  writeFileSync(projectFile, stringify({ config: { "k3s:prep": { value: SHARED } } }));
  const warnings: string[] = [];
  fromStackConfig({ "k3s:prep": JSON.stringify(prep) }, { projectFile, warn: (text) => warnings.push(text) });
  return warnings;
}

test("a stack is told what its own key hides of the project's", () => {
  expect(warningsWith({ sysctl: { "vm.swappiness": 5 } })).toEqual([
    expect.stringContaining('does not get k3s:prep.packages, k3s:prep.sysctl["fs.aio-max-nr"].'),
  ]);
});

test.each([
  ["takes the project's", SHARED],
  [
    "has its own value for each part",
    { packages: [], sysctl: { "vm.swappiness": 5, "fs.aio-max-nr": 1 }, swap: "keep" },
  ],
])("a stack that %s is not", (_, prep) => expect(warningsWith(prep)).toEqual([]));
