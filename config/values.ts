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
  return z.union([z.custom<Output<string>>(isOutput), schema]);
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

/** Whole numbers and booleans are text that YAML typed; a fraction may already have lost digits. */
export const text = loosely<z.ZodString, string>(
  z
    .string({
      error: ({ input }) =>
        typeof input === "number" ? `YAML read this as the number ${input}; put it in quotes` : undefined,
    })
    .regex(/^[^\0]*$/, "must not contain a NUL character"),
  (value) => (Number.isInteger(value) || typeof value === "boolean" ? String(value) : value),
);

export function matching(pattern: RegExp, expected: string): z.ZodType<string, string> {
  return text.pipe(z.string().regex(pattern, { error: ({ input }) => `${JSON.stringify(input)} is not ${expected}` }));
}

export const line = matching(/^[^\r\n]+$/, "a single line of text");
export const absolutePath = matching(/^(?:\/(?!\.\.?(?:\/|$))[^/\p{Cc}]+)+$/u, "an absolute path such as /etc/name");
export const secret = later(text);

const spelledBool = z.stringbool();
export const bool = loosely<z.ZodBoolean, boolean>(z.boolean({ error: "must be true or false" }), (value) =>
  typeof value === "string" || typeof value === "number" ? (spelledBool.safeParse(String(value)).data ?? value) : value,
);

export function integer(min: number, max: number): z.ZodType<number, number> {
  const error = `must be a whole number from ${min} to ${max}`;
  return loosely(z.int({ error }).min(min, { error }).max(max, { error }), (value) =>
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

/** A list, or a single item standing for a list of one. */
export function listOf<S extends z.ZodType>(item: S): z.ZodType<z.output<S>[], z.input<S> | z.input<S>[]> {
  return loosely(z.array(item), (value) => (isBlank(value) ? [] : Array.isArray(value) ? value : [value]));
}

export function mapOf<S extends z.ZodType>(
  key: z.ZodType<string, string>,
  value: S,
): z.ZodType<Record<string, z.output<S>>, Record<string, z.input<S>>> {
  return loosely(z.record(key, value), (map) => (isBlank(map) ? {} : map));
}

export function didYouMean(word: string, known: readonly string[]): string {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");
  const best = closest(plain(word), known.map(plain));
  const match = known.find((name) => plain(name) === best);
  return match && distance(plain(word), best) <= Math.max(2, word.length / 3) ? `; did you mean "${match}"?` : "";
}

/** A map with fixed keys. An empty value counts as not set. `moved` says what replaces a key that is gone. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
  moved: Record<string, string> = {},
): z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const explain = (key: string): string =>
    Object.hasOwn(moved, key)
      ? `is not a key here; ${moved[key]}`
      : `unknown key${didYouMean(key, known) || `; the keys here are ${known.join(", ")}`}`;
  // One line for each key: `problems.ts` pairs them up again.
  const schema = z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(explain).join("\n") : undefined),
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
