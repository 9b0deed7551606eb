// Each file in cases/ is a shrunk sequence that once broke an invariant. `scripts/explore --replay FILE` plays one.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inMemory } from "./memory-ground";
import { play } from "./play";

const folder = join(import.meta.dirname, "cases");

test.each(readdirSync(folder))("%s", async (name) => {
  const { outcomes } = await play(JSON.parse(readFileSync(join(folder, name), "utf8")), inMemory);
  // A case whose step is skipped, or whose fault misses, no longer tests what it was found by.
  expect(outcomes.filter(({ result, struck }) => result === "skipped" || struck === false)).toEqual([]);
});
