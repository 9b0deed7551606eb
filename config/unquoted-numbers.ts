// YAML turns an unquoted 0644 into 420, 1.30 into 1.3 and 007 into 7. Only the file shows that it did.
import { parseDocument } from "yaml";
import type { Path, Problem } from "./problems";
import { isMap } from "./values";
import { expandAliases } from "./yaml-file";

/** Kubernetes objects and Helm values, where a number is meant as YAML reads it. */
const FOREIGN_KEYS = new Set(["objects", "values"]);

/** A YAML document with every scalar as text. */
export function parseAsText(source: string): unknown {
  const document = parseDocument(source, { schema: "failsafe", merge: true, uniqueKeys: false });
  if (document.errors.length > 0) return undefined;
  expandAliases([document], source);
  return document.toJS();
}

/** Whether `read` is the number that YAML makes of `typed`, and not a value that came from elsewhere. */
function isReadingOf(read: string, typed: string): boolean {
  const digits = typed.replaceAll("_", "");
  const readings = [Number(digits), /^0[0-7]+$/.test(digits) ? Number.parseInt(digits, 8) : NaN];
  return /\d/.test(read) && /\d/.test(typed) && readings.some((reading) => reading === Number(read));
}

/** `read`, with `replace` applied to each number that `typed` spells differently. */
export function replaceAlteredNumbers(read: unknown, typed: unknown, replace: (typed: string) => unknown): unknown {
  if (Array.isArray(read) && Array.isArray(typed))
    return read.map((item, i) => replaceAlteredNumbers(item, typed[i], replace));
  if (isMap(read) && isMap(typed)) {
    return Object.fromEntries(
      Object.entries(read).map(([key, item]) => [
        key,
        FOREIGN_KEYS.has(key) ? item : replaceAlteredNumbers(item, typed[key], replace),
      ]),
    );
  }
  if (typeof typed !== "string" || (typeof read !== "number" && typeof read !== "string")) return read;
  return String(read) !== typed && isReadingOf(String(read), typed) ? replace(typed) : read;
}

/**
 * Marks a number in a stack file that YAML has altered. Using what was typed would not do: the next `pulumi config set`
 * writes the file back as YAML read it, and a token or a label would change unasked.
 */
export const ALTERED_NUMBER = Symbol("altered");

const ADVICE = "YAML reads this as a number and changes it (0644 becomes 420, and 1.30 becomes 1.3); put it in quotes";

export function alteredNumbersIn(value: unknown, path: Path = []): Problem[] {
  if (value === ALTERED_NUMBER) return [{ path, message: ADVICE }];
  if (Array.isArray(value)) return value.flatMap((item, index) => alteredNumbersIn(item, [...path, index]));
  const entries = isMap(value) ? Object.entries(value).filter(([key]) => !FOREIGN_KEYS.has(key)) : [];
  return entries.flatMap(([key, item]) => alteredNumbersIn(item, [...path, key]));
}
