// The outcome of a check, and how it is printed.

export interface Problem {
  nodes: string[];
  message: string;
  /** The likely cause, and what to do. */
  cause?: string;
}

export interface Outcome {
  status: "passed" | "failed" | "skipped";
  summary: string;
  problems: Problem[];
}

export interface CheckResult extends Outcome {
  check: string;
}

export const skipped = (why: string): Outcome => ({ status: "skipped", summary: why, problems: [] });

/** A check that depends on a failed one proves nothing, so it does not pass. */
export const notTried = (why: string): Outcome => ({ status: "failed", summary: `not tried: ${why}`, problems: [] });

export const failed = (message: string, cause?: string): Outcome => judged([{ nodes: [], message, cause }], "");

/** Names a few, and counts the rest. */
export function some(items: string[], separator = ", ", most = 4): string {
  const distinct = [...new Set(items)];
  const rest = distinct.length > most ? [`and ${distinct.length - most} more`] : [];
  return [...distinct.slice(0, most), ...rest].join(separator);
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const distinctProblems = (problems: Problem[]): Problem[] => [
  ...new Map(problems.map((one) => [one.message, one])).values(),
];

export function judged(problems: Problem[], proven: string): Outcome {
  if (problems.length === 0) return { status: "passed", summary: proven, problems };
  const messages = problems.map(({ message }) => message);
  return { status: "failed", summary: some(messages, "; "), problems };
}

/** One problem for all the nodes that have it, or none. */
export function onNodes(nodes: string[], message: (names: string) => string, cause?: string): Problem[] {
  return nodes.length > 0 ? [{ nodes, message: message(some(nodes)), cause }] : [];
}

export const hasPassed = (results: Outcome[]): boolean => results.every(({ status }) => status !== "failed");

const MOST_CAUSES = 5;

/** One line for each check, and under a failed one its likely causes. */
export function renderResults(results: CheckResult[]): string {
  const width = Math.max(...results.map(({ check }) => check.length));
  const lines = results.flatMap(({ check, status, summary, problems }) => {
    const causes = [...new Set(problems.flatMap(({ cause }) => cause ?? []))].slice(0, MOST_CAUSES);
    const label = status === "failed" ? "FAILED" : status;
    return [
      `${label.padEnd(7)}  ${check.padEnd(width)}  ${summary}`,
      ...causes.map((cause) => `${"".padEnd(9)}${cause}`),
    ];
  });
  return lines.join("\n");
}
