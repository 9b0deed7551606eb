import type * as z from "zod";
import { isMap, plainMessage } from "./values";

export type Path = readonly (string | number)[];

export interface Problem {
  path: Path;
  message: string;
  /** Other keys that this problem depends on. It is not reported while one of them has a mistake of its own. */
  restsOn?: readonly Path[];
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((step, index) => step === path[index]);
}

export function formatPath(path: Path, namespace = "k3s"): string {
  // A key outside our namespace is shown as it stands.
  if (String(path[0]).includes(":")) return String(path[0]);
  const steps = path.map((step) => (/^[a-z][\w-]*$/i.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`));
  return `${namespace}:${steps.join("").replace(/^\./, "")}`;
}

const MAX_SHOWN = 100;

export class ConfigError extends Error {
  /** Makes Pulumi print the message without a stack trace. */
  readonly __pulumiRunError = true;

  readonly problems: readonly Problem[];

  constructor(found: readonly Problem[], namespace?: string) {
    // A mistake in what nodes share is found once for each of them.
    const problems = [...new Map(found.map((each) => [JSON.stringify([each.path, each.message]), each])).values()];
    const lines = problems
      .slice(0, MAX_SHOWN)
      .map(({ path, message }) => (path.length > 0 ? `  ${formatPath(path, namespace)}: ${message}` : `  ${message}`));
    if (problems.length > MAX_SHOWN) lines.push(`  and ${problems.length - MAX_SHOWN} more`);
    const count = problems.length === 1 ? "an error" : `${problems.length} errors`;
    super([`The configuration has ${count}; no machine was changed.`, ...lines].join("\n"));
    this.problems = problems;
  }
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
    const fits = (e: z.core.$ZodIssue): boolean =>
      e.path.length > 0 || !(e.code === "invalid_type" || (e.code === "custom" && e.params?.later));
    const form = issue.errors.findLast((errors) => errors.some(fits)) ?? issue.errors.at(-1) ?? [];
    return form.flatMap((inner) => toProblems(inner, path));
  }
  return [{ path, message: issue.message }];
}

/** What to leave out for a mistake at `path`: its value, the list around it, or the map that lacks it. */
function partToDrop(value: unknown, [step, ...rest]: Path): Path {
  if (step === undefined || !isMap(value) || !Object.hasOwn(value, step)) return [];
  return [step, ...partToDrop(value[step], rest)];
}

function without(value: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined || !isMap(value) || !Object.hasOwn(value, step)) return value;
  const { [step]: child, ...others } = value;
  return rest.length === 0 ? others : { ...value, [step]: without(child, rest) };
}

/** The key that a misspelled one stands for. */
function meantBy({ path, message }: Problem): Path[] {
  const [, key] = /; (?:did you mean "|write k3s:)([\w-]+)("\?)?$/.exec(message) ?? [];
  return key ? [[...path.slice(0, -1), key]] : [];
}

export interface PartlyParsed<T> {
  value?: T;
  problems: Problem[];
  /** Where `value` does not say what the user meant. */
  invalid: Path[];
}

/**
 * Parses `input`, and when it has mistakes also parses what is left without them, after `complete` has filled in what
 * is required. Checks across keys can then run on that, so that one report holds every mistake.
 */
export function parseMost<T>(
  schema: z.ZodType<T>,
  input: unknown,
  complete: (rest: unknown) => unknown = (rest) => rest,
): PartlyParsed<T> {
  const attempt = (value: unknown): { value?: T; problems: Problem[] } => {
    const { data, error } = schema.safeParse(value, { error: plainMessage });
    return { value: data, problems: error?.issues.flatMap((issue) => toProblems(issue)) ?? [] };
  };
  const first = attempt(input);
  if (first.problems.length === 0 || first.problems.length > MAX_SHOWN) return { ...first, invalid: [] };

  const misspelled = first.problems.flatMap(meantBy);
  const invalid = [...misspelled, ...first.problems.map(({ path }) => path)];
  let rest = complete(input);
  let last = attempt(rest);
  for (let round = 0; round < 5 && last.problems.length > 0; round++) {
    const dropped = last.problems.map(({ path }) => partToDrop(rest, path));
    invalid.push(...dropped);
    rest = complete(dropped.reduce(without, rest));
    last = attempt(rest);
  }
  const isMerelyMisspelled = ({ path, message }: Problem): boolean =>
    message.startsWith("is required") && misspelled.some((meant) => startsWith(path, meant));
  return { value: last.value, problems: first.problems.filter((problem) => !isMerelyMisspelled(problem)), invalid };
}

export function when(isWrong: unknown, path: Path, message: string): Problem[] {
  return isWrong ? [{ path, message }] : [];
}
