import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { splitAtDashes } from "../../../cli/operations/exec";

test.each([
  ["exec -- ls", [], ["ls"]],
  ["exec w1 --json w2 -- git log -- w1", ["w1", "w2"], ["git", "log", "--", "w1"]],
])("`%s` is split at its first --", (line, names, command) => {
  expect(splitAtDashes([...names, ...command], line.split(" "))).toEqual({ names, command });
});

test.each(["exec w1 uptime", "exec w1 --"])("`%s` has no command", (line) => {
  expect(() => splitAtDashes(["w1"], line.split(" "))).toThrow("after --");
});

test("no command loads the Pulumi SDK before it is run", () => {
  const [files, packages] = [new Set(["cli/main.ts"]), new Set<string>()];
  for (const file of files) {
    for (const [, name] of readFileSync(file, "utf8").matchAll(/^(?:import|export) (?!type)[^;]*? from "(.*)";$/gm)) {
      const base = join(dirname(file), name);
      if (!name.startsWith(".")) packages.add(name);
      else files.add([`${base}.ts`, `${base}/index.ts`, base].find((path) => existsSync(path)));
    }
  }
  expect(packages).toContain("p-retry");
  expect([...packages].filter((name) => name.startsWith("@pulumi/"))).toEqual([]);
});
