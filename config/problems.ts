import type * as z from "zod";
import { isMap } from "./values";

export type Path = readonly (string | number)[];

export interface Problem {
  path: Path;
  message: string;
}

function formatPath(path: Path): string {
  const steps = path.map((step) => (/^[a-z][\w-]*$/i.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`));
  return `k3s:${steps.join("").replace(/^\./, "")}`;
}

const MOST_SHOWN = 100;

export class ConfigError extends Error {
  /** Makes Pulumi print the message without a stack trace. */
  readonly __pulumiRunError = true;

  constructor(readonly problems: readonly Problem[]) {
    const lines = problems.slice(0, MOST_SHOWN).map(({ path, message }) => `  ${formatPath(path)}: ${message}`);
    if (problems.length > MOST_SHOWN) lines.push(`  and ${problems.length - MOST_SHOWN} more`);
    const count = problems.length === 1 ? "a mistake" : `${problems.length} mistakes`;
    super([`The configuration has ${count}; no machine was touched.`, ...lines].join("\n"));
  }
}

const TYPE_NAMES: Record<string, string> = { object: "a map", record: "a map", array: "a list", string: "text" };

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined ? "is required" : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
}

function toProblems(issue: z.core.$ZodIssue, prefix: Path = []): Problem[] {
  const path = [...prefix, ...(issue.path as Path)];
  if (issue.code === "unrecognized_keys") {
    const messages = issue.message.split("\n");
    return issue.keys.map((key, index) => ({ path: [...path, key], message: messages[index] ?? issue.message }));
  }
  if (issue.code === "invalid_key") return issue.issues.flatMap((inner) => toProblems(inner, path));
  if (issue.code === "invalid_union" && issue.errors.length > 0) {
    // The form that was meant is the one that got past the outermost type.
    const meant = issue.errors.findLast((form) => form.some((e) => e.path.length > 0 || e.code !== "invalid_type"));
    const form = meant?.[0]?.code === "custom" && meant === issue.errors[0] ? undefined : meant;
    return (form ?? issue.errors.at(-1) ?? []).flatMap((inner) => toProblems(inner, path));
  }
  return [{ path, message: issue.message }];
}

/** A copy without the value at `path`; where that is already absent, without the nearest thing that holds it. */
function without(value: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined || !isMap(value) || !Object.hasOwn(value, step)) return undefined;
  const { [step]: child, ...others } = value;
  const kept = without(child, rest);
  return kept === undefined ? others : { ...others, [step]: kept };
}

/**
 * Parses `input`, and when it has mistakes also parses what is left without them.
 * Checks across keys can then run on that, so that one report holds every mistake.
 */
export function parseMost<T>(schema: z.ZodType<T>, input: unknown, standIns = {}): { value?: T; problems: Problem[] } {
  const attempt = (value: unknown): { value?: T; problems: Problem[] } => {
    const { data, error } = schema.safeParse(value, { error: plainMessage });
    return { value: data, problems: error?.issues.flatMap((issue) => toProblems(issue)) ?? [] };
  };
  const first = attempt(input);
  let [last, rest] = [first, input];
  for (let round = 0; round < 5 && last.problems.length > 0 && last.problems.length <= MOST_SHOWN; round++) {
    for (const { path } of last.problems) rest = without(rest, path) ?? rest;
    last = attempt(isMap(rest) ? { ...standIns, ...rest } : rest);
  }
  return { value: last.value, problems: first.problems };
}
