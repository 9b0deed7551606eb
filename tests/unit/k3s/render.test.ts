import * as fc from "fast-check";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { kubeletMaySet, renderConfig } from "../../../providers/host/k3s/files";
import { relevantLines } from "../../../providers/host/k3s/journal";
import { renderEnvironment } from "../../../providers/host/os/systemd";

test("every string in config.yaml is still that string under YAML 1.1", () => {
  const text = fc.oneof(
    fc.constantFrom("0644", "no", "1.30", "~", "1e3", "a: b", " x\n"),
    fc.string({ unit: "grapheme" }),
  );
  fc.assert(
    fc.property(text, fc.array(text), (token, list) => {
      const flags = { token, "kubelet-arg": list, debug: true, v: 2 };
      expect(parse(renderConfig(flags), { version: "1.1" })).toEqual(flags);
    }),
    { seed: 1 },
  );
});

test("the environment file keeps quotes, dollars and backslashes", () => {
  const value = 'http://me:p"$HOME`id`\\%@proxy';
  const script = `${renderEnvironment({ A: value, B: ["x", "y"] })}printf '%s|%s' "$A" "$B"`;
  expect(execFileSync("sh", { input: script }).toString()).toBe(`${value}|x,y`);
});

test.each([
  ["tier", true],
  ["example.com/tier", true],
  ["node.kubernetes.io/pool", true],
  ["node-role.kubernetes.io/worker", false],
  ["storage.k8s.io/fast", false],
])("whether a kubelet may set %s", (label, may) => {
  expect(kubeletMaySet(label)).toBe(may);
});

test("a journal is cut down to the latest of each error", () => {
  const journal =
    "level=info starting\n10:01 level=error no route\n10:02 level=error no route\nmodprobe: FATAL\nlevel=fatal bad flag\n";
  expect(relevantLines(journal)).toEqual(["10:02 level=error no route", "level=fatal bad flag"]);
});
