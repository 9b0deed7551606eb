// The long search. scripts/explore starts it.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { describeFinding, explore } from "./explore";
import { inMemory } from "./memory-ground";
import { play } from "./play";

const { EXPLORE_SEED, EXPLORE_COUNT, EXPLORE_KEEP_GOING, EXPLORE_NO_SHRINK, EXPLORE_REPLAY } = process.env;
const print = (text: string) => process.stdout.write(`${text}\n`);

const megabytes = () => Math.round(process.memoryUsage().rss / 1e6);
const coreSeconds = () => Math.round((process.cpuUsage().user + process.cpuUsage().system) / 1e6);

test.skipIf(EXPLORE_REPLAY)("no sequence costs a cluster", async () => {
  const { findings, tally } = await explore({
    seed: Number(EXPLORE_SEED),
    count: Number(EXPLORE_COUNT),
    keepGoing: Boolean(EXPLORE_KEEP_GOING),
    noShrink: Boolean(EXPLORE_NO_SHRINK),
    onPlayed: ({ played }) =>
      played % 100 === 0 && print(`${played} sequences in ${coreSeconds()} core-seconds and ${megabytes()} MB`),
    onFinding: (finding) => print(`\n${describeFinding(finding)}\n`),
  });
  print(`\n${tally}\n\nSeed ${EXPLORE_SEED}: ${tally.played} sequences in ${coreSeconds()} core-seconds`);
  expect(findings.length, "kinds of failure").toBe(0);
});

test.runIf(EXPLORE_REPLAY)("one sequence, with all that its runs print", async () => {
  await play(JSON.parse(readFileSync(EXPLORE_REPLAY, "utf8")), inMemory).catch((error) => {
    print(error.diary);
    expect.fail(error.message);
  });
});
