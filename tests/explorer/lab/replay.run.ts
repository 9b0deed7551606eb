// The explorer's sequences of a seed, in memory and in the lab. scripts/replay starts it.
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { sample } from "../generate";
import type { Sequence } from "../steps";
import { Tally } from "../tally";
import { LANE_SIZE } from "./ground";
import { limitOn } from "./limits";
import type { Rehearsal } from "./rehearse";
import { rehearse } from "./rehearse";
import { replay } from "./replay";

const { REPLAY_SEED, REPLAY_FROM, REPLAY_COUNT, REPLAY_FILE } = process.env;
const given: Sequence[] | undefined = REPLAY_FILE ? [JSON.parse(readFileSync(REPLAY_FILE, "utf8"))].flat() : undefined;
const count = given?.length ?? Number(REPLAY_COUNT);
const from = Number(REPLAY_FROM);
const lanes = Math.min(count, availableParallelism());
const print = (text: string) => process.stdout.write(`${text}\n`);

journey("the explorer's sequences", { servers: 0, spare: lanes * LANE_SIZE, k3s: "instant" }, (lab) => {
  const rehearsals: Rehearsal[] = [];

  test("have the same outcomes in the lab as in memory", async () => {
    const failures: string[] = [];
    const sequences = given ?? (await sample(Number(REPLAY_SEED), from + 10 + 2 * count));
    const nameOf = (sequence: Sequence) => `Sequence ${sequences.indexOf(sequence) + 1}`;
    for (const sequence of sequences.slice(from - 1)) {
      if (rehearsals.length === count) break;
      const rehearsal = await rehearse(sequence).catch(
        (error) => void failures.push(`In memory: ${error.message}\n${JSON.stringify(sequence)}`),
      );
      const limit = rehearsal && limitOn(rehearsal.forLab);
      if (limit) print(`${nameOf(sequence)}: left out, because ${limit}`);
      else if (rehearsal) rehearsals.push(rehearsal);
    }
    failures.forEach(print);

    const tally = new Tally();
    const replays = await replay(lab, lanes, rehearsals, ({ sequence, forLab, played, disagreements, seconds }) => {
      tally.add(sequence, played);
      print(`${nameOf(sequence)}: ${disagreements.length === 0 ? "the same" : "NOT THE SAME"}, in ${seconds} s`);
      if (disagreements.length === 0) return;
      const faults = forLab.steps.flatMap((step) => ("fault" in step && step.fault) || []);
      print([JSON.stringify(sequence), `Faults in the lab: ${JSON.stringify(faults)}`, ...disagreements].join("\n"));
    });
    const same = replays.filter(({ disagreements }) => disagreements.length === 0).length;
    print(`\n${tally}\n\n${same} of ${replays.length} sequences had the same outcomes in the lab as in memory`);
    expect({ same, failedInMemory: failures.length }).toEqual({ same: count, failedInMemory: 0 });
  });
});
