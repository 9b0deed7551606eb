import { expect, test } from "vitest";
import { describeFinding, explore } from "./explore";

test("a hundred random sequences keep every invariant", async () => {
  const { findings, tally } = await explore({ seed: 1, count: 100 });
  expect(findings.map(describeFinding)).toEqual([]);
  expect(tally.played).toBe(100);
}, 600_000);
