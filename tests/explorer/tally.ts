// Counts of what a search has tried, which show whether it reaches what it is meant to.
import type { Played } from "./play";
import type { Sequence, Step } from "./steps";

function kindsOf(step: Step): string[] {
  if (step.do === "by hand") return [`by hand: ${step.what}`];
  if (step.do !== "up" && step.do !== "refresh" && step.do !== "destroy") return [step.do];
  const edits = step.edits === "revert" ? " after a revert" : step.edits ? " after an edit" : "";
  return [step.do + edits, ...Object.keys(step.flags ?? {}).map((flag) => `${step.do} with ${flag}`)];
}

export class Tally {
  played = 0;
  readonly #counts = new Map<string, Record<string, number>>();

  add({ steps }: Sequence, { outcomes, ending }: Played): void {
    this.played++;
    this.#count("sequences", "clean");
    for (const [index, step] of steps.entries()) {
      const { result, struck } = outcomes[index];
      for (const kind of kindsOf(step)) this.#count(kind, result);
      if ("fault" in step) this.#count(`fault: ${step.fault.how}`, struck ? "struck" : "missed");
    }
    for (const { result } of ending) this.#count("runs of the ending", result);
  }

  addFailure(kind: string): void {
    this.played++;
    this.#count("sequences", "failed");
    this.#count(`FAILURE ${kind}`, "times");
  }

  #count(kind: string, result: string): void {
    const counts = this.#counts.get(kind) ?? {};
    this.#counts.set(kind, { ...counts, [result]: (counts[result] ?? 0) + 1 });
  }

  toString(): string {
    const line = ([kind, counts]: [string, Record<string, number>]) =>
      `${kind.padEnd(32)} ${Object.entries(counts)
        .sort()
        .map(([result, count]) => `${count} ${result}`)
        .join(", ")}`;
    return [...this.#counts].map(line).sort().join("\n");
  }
}
