// The building blocks of every section. They take values as people and `pulumi config set` type them.
import type { Output } from "@pulumi/pulumi";
import { closest, distance } from "fastest-levenshtein";
import * as z from "zod";

/** A value that another resource may supply, and that is then unknown until deployment. */
export type Later<T> = T | Output<T>;

export function isOutput(value: unknown): value is Output<unknown> {
  return typeof value === "object" && value !== null && "__pulumiOutput" in value;
}

export function later<S extends z.ZodType<string>>(schema: S): z.ZodType<Later<string>, z.input<S> | Output<string>> {
  return z.union([z.custom<Output<string>>(isOutput, { params: { later: true } }), schema]);
}

/** What changing an option does to a running cluster. */
export type Change = "free" | "restarts" | "refused";

/** Documents an option. The config reference and the JSON Schema are generated from these. */
export function option<S extends z.ZodType>(schema: S, change: Change, description: string): S {
  return schema.meta({ description, change });
}

function loosely<S extends z.ZodType, In>(schema: S, repair: (value: unknown) => unknown): z.ZodType<z.output<S>, In> {
  return z.preprocess(repair, schema) as z.ZodType<z.output<S>, In>;
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isOutput(value);
}

const isBlank = (value: unknown): boolean => value === null || value === undefined || value === "";

function notText({ input }: { input?: unknown }): string {
  if (typeof input === "number") return "YAML read this as a number and may have lost digits; put it in quotes";
  return input === undefined ? "is required" : "must be text";
}

/** Whole numbers and booleans are text that YAML typed; a fraction or a huge number may already have lost digits. */
export const text = loosely<z.ZodString, string>(
  z.string({ error: notText }).regex(/^[^\0]*$/, "must not contain a NUL character"),
  (value) => (Number.isSafeInteger(value) || typeof value === "boolean" ? String(value) : value),
);

/** The message leaves the value out, because any value can be a secret. */
export function matching(pattern: RegExp, expected: string): z.ZodType<string, string> {
  return text.pipe(z.string().regex(pattern, { error: `is not ${expected}`, abort: true }));
}

export const line = matching(/^[^\r\n]+$/, "a single line of text");
export const absolutePath = matching(/^(?:\/(?!\.\.?(?:\/|$))[^/\p{Cc}]+)+$/u, "an absolute path such as /etc/name");
export const secret = later(text);

const spelledBool = z.stringbool();
export const bool = loosely<z.ZodBoolean, boolean>(z.boolean({ error: "must be true or false" }), (value) =>
  typeof value === "string" || typeof value === "number"
    ? (spelledBool.safeParse(String(value).trim()).data ?? value)
    : value,
);

export function integer(min: number, max: number): z.ZodType<number, number> {
  const error = `must be a whole number from ${min} to ${max}`;
  return loosely(z.int({ error, abort: true }).min(min, { error }).max(max, { error }), (value) =>
    typeof value === "string" && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value,
  );
}

export const port = integer(1, 65535);

/** One of some words, in any letter case. */
export function choice<const T extends string>(words: readonly T[], aliases: Record<string, T> = {}): z.ZodType<T, T> {
  const spellings = new Map([...Object.entries(aliases), ...words.map((word) => [word.toLowerCase(), word] as const)]);
  const schema = z.enum(words, {
    error: ({ input }) => `${input === undefined ? "is required, and " : ""}must be one of: ${words.join(", ")}`,
  });
  return loosely(schema, (value) =>
    typeof value === "string" || typeof value === "boolean"
      ? (spellings.get(String(value).trim().toLowerCase()) ?? value)
      : value,
  );
}

/** `pulumi config set` stores a JSON list as text. */
function asList(value: unknown): unknown[] {
  if (isBlank(value)) return [];
  if (Array.isArray(value)) return value;
  try {
    return typeof value === "string" && value.startsWith("[") ? (JSON.parse(value) as unknown[]) : [value];
  } catch {
    return [value];
  }
}

/** A list, or a single item standing for a list of one. */
export function listOf<S extends z.ZodType>(item: S): z.ZodType<z.output<S>[], z.input<S> | readonly z.input<S>[]> {
  return loosely(z.array(item), asList);
}

const TYPE_NAMES: Record<string, string> = { object: "a map", record: "a map", array: "a list", string: "text" };

export function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined ? "is required" : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
}

/** Parses one entry of a map, and files its mistakes under `name` in the map's own `context`. */
export function parseInto<T>(
  context: z.RefinementCtx,
  name: string,
  schema: z.ZodType<T>,
  value: unknown,
): T | undefined {
  const { data, error } = schema.safeParse(value, { error: plainMessage });
  for (const issue of error?.issues ?? []) context.addIssue({ ...issue, path: [name, ...issue.path] });
  return data;
}

type MapSchema<S extends z.ZodType, In = z.input<S>> = z.ZodType<Record<string, z.output<S>>, Record<string, In>>;

/** A map with keys of the user's choosing. A mistaken key does not hide the mistakes in its value. */
export function mapOf<S extends z.ZodType>(key: z.ZodType<string, string>, value: S): MapSchema<S> {
  return z.preprocess(
    (map, context) => {
      if (isBlank(map)) return {};
      if (!isMap(map) || Object.keys(map).every((name) => key.safeParse(name).success)) return map;
      for (const [name, item] of Object.entries(map)) {
        parseInto(context, name, key, name);
        parseInto(context, name, value, item);
      }
      return map;
    },
    z.record(key, value),
  );
}

/** A map of plain values whose keys have dots, at which `pulumi config set --path` nests it. */
export function dottedMapOf<S extends z.ZodType>(
  key: z.ZodType<string, string>,
  value: S,
): MapSchema<S, z.input<S> | number> {
  const flatten = (map: object, prefix = ""): [string, unknown][] =>
    Object.entries(map).flatMap(([name, item]) =>
      isMap(item) ? flatten(item, `${prefix}${name}.`) : [[prefix + name, item]],
    );
  return loosely(mapOf(key, value), (map) => (isMap(map) ? Object.fromEntries(flatten(map)) : map));
}

export const withoutPunctuation = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");

/** The known word that `word` may be a misspelling of. */
export function closestTo(word: string, known: readonly string[]): string | undefined {
  const typed = withoutPunctuation(word);
  const best = closest(typed, ["", ...known.map(withoutPunctuation)]);
  const isNear = distance(typed, best) <= Math.max(2, word.length / 3);
  return isNear ? known.find((name) => withoutPunctuation(name) === best) : undefined;
}

export function didYouMean(word: string, known: readonly string[]): string {
  const match = closestTo(word, known);
  return match ? `; did you mean "${match}"?` : "";
}

/** The value given to a key that is in the wrong place in a stack file, so that it is reported with this advice. */
export class MisplacedKey {
  constructor(readonly advice: string) {}
}

/** A map with fixed keys. An empty value counts as not set. `moved` says what replaces a key that is gone. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
  moved: Record<string, string> = {},
): z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const explain = (key: string, value: unknown): string => {
    if (value instanceof MisplacedKey) return value.advice;
    if (Object.hasOwn(moved, key)) return `is not a key here; ${moved[key]}`;
    const [, unprefixed = ""] = /^k3s:(.+)/.exec(key) ?? [];
    if (known.includes(unprefixed)) return `takes no k3s: prefix here; did you mean "${unprefixed}"?`;
    const [, outer = "", inner] = /^(\w+)\.(.+)/.exec(key) ?? [];
    if (known.includes(outer))
      return `is a path, not a key; put ${inner} under ${outer}, as \`pulumi config set --path\` does`;
    return `unknown key${didYouMean(key, known) || `; the valid keys are ${known.join(", ")}`}`;
  };
  // One line for each key: `problems.ts` pairs them up again.
  const schema = z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => explain(key, issue.input?.[key])).join("\n")
        : undefined,
  });
  return loosely(schema, (value) => {
    if (isBlank(value)) return {};
    if (!isMap(value)) return value;
    return Object.fromEntries(Object.entries(value).filter(([key, item]) => !isBlank(item) || !known.includes(key)));
  });
}

/** A section that may be left out, and then has its defaults. */
export function optionalSection<Shape extends z.ZodRawShape>(
  shape: Shape,
  moved?: Record<string, string>,
): z.ZodPrefault<ReturnType<typeof section<Shape>>> {
  return section(shape, moved).prefault({} as never);
}

type Known<T> = T extends Output<infer V> ? V : T extends object ? { [K in keyof T]: Known<T[K]> } : T;

/** Text made from values of which some may come from other resources. It is plain text when none does. */
export function derive<T>(values: T, render: (known: Known<T>) => string): Later<string> {
  const attempt = (known: Map<unknown, unknown>): Later<string> => {
    const pending: Output<unknown>[] = [];
    const fill = (value: unknown): unknown => {
      if (isOutput(value)) return known.has(value) ? known.get(value) : pending.push(value);
      if (Array.isArray(value)) return value.map(fill);
      return isMap(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item)])) : value;
    };
    const filled = fill(values) as Known<T>;
    const [next] = pending;
    return next ? (next.apply((value) => attempt(known.set(next, value))) as Output<string>) : render(filled);
  };
  return attempt(new Map());
}
