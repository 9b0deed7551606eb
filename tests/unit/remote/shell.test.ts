import * as fc from "fast-check";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { emit, lines, sh } from "../../../providers/ssh/shell";

const run = (script) => execFileSync("sh", ["-e"], { input: script.toString() });
const awkward = fc.string({ unit: fc.constantFrom(..."'\"$`\\!%*?~#;&|<>(){} \t\n=-aé") });

test("any text reaches a command as one unchanged word", async () => {
  const words = await fc.sample(awkward, { seed: 1, numRuns: 500 });
  expect(
    run(sh`printf '%s\0' ${words}`)
      .toString()
      .split("\0")
      .slice(0, -1),
  ).toEqual(words);
});

test("a script inside a script is still one word", async () => {
  const words = await fc.sample(awkward, { seed: 2, numRuns: 100 });
  const nested = words.map((word) => sh`sh -c ${sh`printf '%s\0' ${word}`.toString()}`);
  expect(
    run(lines(...nested))
      .toString()
      .split("\0")
      .slice(0, -1),
  ).toEqual(words);
});

test("emit prints any bytes", () => {
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  expect(run(emit(bytes))).toEqual(bytes);
});

test("a NUL, which no word can hold, is refused", () => {
  expect(() => sh`echo ${"a\0b"}`).toThrow("NUL");
});
