// Playing sequences in the lab, and comparing each outcome with the one in memory.
import type { Lab } from "../../lab/harness";
import type { OpenGround } from "../ground";
import type { Played } from "../play";
import { play } from "../play";
import type { Outcome } from "../steps";
import { openLane } from "./ground";
import type { Rehearsal } from "./rehearse";
import { publishVersions } from "./releases";

export interface Replay extends Rehearsal {
  /** Empty when the lab and the model agree, and no invariant broke in the lab. */
  disagreements: string[];
  seconds: number;
}

const gistOf = ({ result, struck }: Outcome) => (struck ? `${result} after its fault` : result);
const errorsOf = (outcomes: Outcome[]) =>
  outcomes.map(({ error }) => (error ? `\n${error.replace(/^/gm, "    ")}` : "")).join("");

export function disagreementsOf(inMemory: Played, inLab: Played): string[] {
  const compare = (what: string, pick: (played: Played) => Outcome[]) => {
    const sides = [pick(inMemory), pick(inLab)];
    const [memory, lab] = sides.map((outcomes) => outcomes.map(gistOf).join(", "));
    return memory === lab
      ? []
      : `${what}:\n  in memory: ${memory}${errorsOf(sides[0])}\n  in the lab: ${lab}${errorsOf(sides[1])}`;
  };
  return [
    ...inMemory.outcomes.map((_outcome, index) => compare(`step ${index + 1}`, ({ outcomes }) => [outcomes[index]])),
    compare("the ending", ({ ending }) => ending),
  ].flat();
}

async function replayOn(lane: OpenGround, rehearsal: Rehearsal): Promise<Replay> {
  const began = Date.now();
  const disagreements = await play(rehearsal.forLab, lane).then(
    (played) => disagreementsOf(rehearsal.played, played),
    (error) => [`in the lab: ${error.stack}\n${error.diary ?? ""}`],
  );
  return { ...rehearsal, disagreements, seconds: Math.round((Date.now() - began) / 1000) };
}

/** The lab needs `LANE_SIZE` spare nodes for each lane. While one lane waits, the others have the processors. */
export async function replay(lab: Lab, lanes: number, rehearsals: Rehearsal[], onReplayed?: (replay: Replay) => void) {
  await publishVersions(lab);
  const waiting = [...rehearsals];
  const replays: Replay[] = [];
  const work = async (_unused: unknown, index: number) => {
    const lane = await openLane(lab, index);
    while (waiting.length > 0) {
      replays.push(await replayOn(lane, waiting.shift()));
      onReplayed?.(replays.at(-1));
    }
  };
  await Promise.all(Array.from({ length: lanes }, work));
  return replays;
}
