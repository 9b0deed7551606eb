// The search: seeded sequences in memory, with each new kind of failure shrunk.
import * as fc from "fast-check";
import { generated, MIN_STEPS, sequenceOf } from "./generate";
import type { Generated } from "./generate";
import { Violation } from "./invariants";
import { inMemory } from "./memory-ground";
import { playCommands } from "./play";
import type { Sequence } from "./steps";
import { Tally } from "./tally";

export interface Finding {
  kind: string;
  message: string;
  /** How many sequences had been played, this one included. */
  after: number;
  sequence: Sequence;
  diary: string;
}

export interface Search {
  seed: number;
  count: number;
  /** Goes on after a failure, and shrinks one of each kind. */
  keepGoing?: boolean;
  /** Shrinking a failure costs as much as a hundred sequences or more. */
  noShrink?: boolean;
  onPlayed?: (tally: Tally) => void;
  onFinding?: (finding: Finding) => void;
}

const kindOf = (error: Error) => (error instanceof Violation ? error.kind : error.message.split("\n")[0].slice(0, 100));

export async function explore({ seed, count, keepGoing, noShrink, onPlayed, onFinding }: Search) {
  const findings: Finding[] = [];
  const tally = new Tally();
  /** The failure that is being shrunk. */
  let found: Finding | undefined;
  /** How many of the seed's values have been used, so that the search can go on from there. */
  let drawn = 0;

  async function attempt(value: Generated): Promise<boolean> {
    const sequence = sequenceOf(value);
    if (!found) drawn++;
    fc.pre(Boolean(found) || sequence.steps.length >= MIN_STEPS);
    const result = await playCommands(value.start, value.commands, inMemory).catch((error) => error);
    const kind = result instanceof Error ? kindOf(result) : undefined;
    if (!found) {
      if (kind) tally.addFailure(kind);
      else tally.add(sequence, result);
      onPlayed?.(tally);
    }
    // Shrinking must not wander off to another failure.
    const counts = found ? kind === found.kind : kind && !findings.some((each) => each.kind === kind);
    if (counts)
      found = {
        kind,
        message: result instanceof Violation ? result.message : result.stack,
        after: tally.played,
        sequence,
        diary: result.diary,
      };
    return !counts;
  }

  for (; tally.played < count; found = undefined) {
    const options = { seed, path: String(drawn), numRuns: count - tally.played, endOnFailure: noShrink };
    await fc.assert(fc.asyncProperty(generated, attempt), options).catch((error) => found ?? Promise.reject(error));
    if (!found) break;
    findings.push(found);
    onFinding?.(found);
    if (!keepGoing) break;
  }
  return { findings, tally };
}

export function describeFinding({ message, after, sequence }: Finding): string {
  const steps = sequence.steps.map((step) => `    ${JSON.stringify(step)}`).join(",\n");
  return `Sequence ${after}: ${message}\n  { "start": ${JSON.stringify(sequence.start)}, "steps": [\n${steps}\n  ] }`;
}
