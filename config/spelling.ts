// YAML turns an unquoted 0644 into 420, 1.30 into 1.3 and 007 into 7. Only the file shows that it did.
import { parseDocument } from "yaml";
import type { Path, Problem } from "./problems";
import { isMap } from "./values";

/** Kubernetes objects and Helm values, where a number is meant as YAML reads it. */
const FOREIGN_KEYS = new Set(["objects", "values"]);

/** A YAML document with every scalar as text. */
export function parseAsText(source: string): unknown {
  const document = parseDocument(source, { schema: "failsafe", merge: true, uniqueKeys: false });
  return document.errors.length > 0 ? undefined : document.toJS({ maxAliasCount: -1 });
}

/** Whether `read` is the number that YAML makes of `typed`, and not a value that came from elsewhere. */
function isReadingOf(read: string, typed: string): boolean {
  const digits = typed.replaceAll("_", "");
  const readings = [Number(digits), /^0[0-7]+$/.test(digits) ? Number.parseInt(digits, 8) : NaN];
  return /\d/.test(read) && /\d/.test(typed) && readings.some((reading) => reading === Number(read));
}

/** `read`, with `mend` applied to each number that `typed` spells differently. */
export function mendNumbers(read: unknown, typed: unknown, mend: (typed: string) => unknown): unknown {
  if (Array.isArray(read) && Array.isArray(typed)) return read.map((item, i) => mendNumbers(item, typed[i], mend));
  if (isMap(read) && isMap(typed)) {
    return Object.fromEntries(
      Object.entries(read).map(([key, item]) => [
        key,
        FOREIGN_KEYS.has(key) ? item : mendNumbers(item, typed[key], mend),
      ]),
    );
  }
  if (typeof typed !== "string" || (typeof read !== "number" && typeof read !== "string")) return read;
  return String(read) !== typed && isReadingOf(String(read), typed) ? mend(typed) : read;
}

/**
 * Stands for a respelled number in a stack file. Using what was typed would not do: the next `pulumi config set`
 * writes the file back as YAML read it, and a token or a label would change unasked.
 */
export const RESPELLED = Symbol("respelled");

const ADVICE = "YAML reads this as a number and changes it, as 0644 to 420 or 1.30 to 1.3; put it in quotes";

export function respelledIn(value: unknown, path: Path = []): Problem[] {
  if (value === RESPELLED) return [{ path, message: ADVICE }];
  if (Array.isArray(value)) return value.flatMap((item, index) => respelledIn(item, [...path, index]));
  const entries = isMap(value) ? Object.entries(value).filter(([key]) => !FOREIGN_KEYS.has(key)) : [];
  return entries.flatMap(([key, item]) => respelledIn(item, [...path, key]));
}
