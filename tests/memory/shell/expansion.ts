// From words to arguments: parameters, command output, field splitting and patterns.
import type { Filesystem } from "../host/filesystem";
import { memoized } from "../memo";
import type { Node, Part, Word } from "./parser";

export interface Scope {
  files: Filesystem;
  positional: string[];
  parameter(name: string): string;
  capture(body: Node): string;
  path(given: string): string;
}

interface Field {
  text: string;
  /** The same, with a backslash before each special character that was quoted. */
  pattern: string;
}

const escapePattern = (text: string): string => text.replace(/[*?[\\]/g, "\\$&");
const isPattern = (pattern: string): boolean => /[*?]|\[.+\]/.test(pattern.replace(/\\./g, ""));

export const matcher = memoized(1000, (pattern) => {
  const source = pattern.replace(/\\.|\[!?[^\]]+\]|\W/gs, (token) => {
    if (token === "*") return ".*";
    if (token === "?") return ".";
    if (token.length === 1) return `\\${token}`;
    return token.replace(/^\[!/, "[^");
  });
  return new RegExp(`^${source}$`, "s");
});

function trim(value: string, operator: string, pattern: RegExp): string {
  const lengths = Array.from({ length: value.length + 1 }, (_, length) => length);
  if (operator.length === 2) lengths.reverse();
  if (operator.startsWith("#")) return value.slice(lengths.find((length) => pattern.test(value.slice(0, length))));
  const cut = lengths.find((length) => pattern.test(value.slice(value.length - length))) ?? 0;
  return value.slice(0, value.length - cut);
}

function valueOf(part: Part, scope: Scope): string {
  if (part.type === "text") return part.text;
  if (part.type === "output") return scope.capture(part.body).replace(/\n+$/, "");
  const value = scope.parameter(part.name);
  if (part.operator === ":-") return value || expandText(part.operand, scope);
  return part.operator ? trim(value, part.operator, expandPattern(part.operand, scope)) : value;
}

/** For an assignment or a redirection, where nothing is split. */
export function expandText(word: Word, scope: Scope): string {
  let text = "";
  for (const part of word) text += valueOf(part, scope);
  return text;
}

export function expandPattern(word: Word, scope: Scope): RegExp {
  const pieces = word.map((part) => (part.quoted ? escapePattern(valueOf(part, scope)) : valueOf(part, scope)));
  return matcher(pieces.join(""));
}

function split(word: Word, scope: Scope): Field[] {
  const fields: Field[] = [];
  let open: Field | undefined;
  const append = (text: string, quoted: boolean, startsField: boolean): void => {
    if (startsField) open = undefined;
    if (!quoted && text === "") return;
    if (!open) fields.push((open = { text: "", pattern: "" }));
    open.text += text;
    open.pattern += quoted ? escapePattern(text) : text;
  };
  for (const part of word) {
    const isAll = part.type === "parameter" && part.name === "@" && part.quoted;
    const isWhole = part.quoted || part.type === "text";
    const pieces = isAll ? scope.positional : isWhole ? [valueOf(part, scope)] : valueOf(part, scope).split(/[ \t\n]+/);
    pieces.forEach((piece, index) => append(piece, part.quoted, index > 0));
  }
  return fields;
}

function matchingPaths(pattern: string, scope: Scope): string[] {
  let found = [""];
  for (const [index, segment] of pattern.split("/").entries()) {
    const prefixes = found.map((path) => (index > 0 ? `${path}/` : path));
    if (!isPattern(segment)) {
      found = prefixes.map((prefix) => prefix + segment.replace(/\\(.)/g, "$1"));
      continue;
    }
    const wanted = matcher(segment);
    const matches = (name: string): boolean => wanted.test(name) && (name[0] !== "." || segment[0] === ".");
    found = prefixes.flatMap((prefix) =>
      scope.files
        .list(scope.path(prefix || "."))
        .filter(matches)
        .map((name) => prefix + name),
    );
  }
  return found.filter((path) => scope.files.lstat(scope.path(path)));
}

/** Whether a part is neither split nor taken as a pattern. Most are, and a `[` alone is the command. */
function staysWhole(part: Part, _index: number, word: Word): boolean {
  if (part.quoted) return part.type !== "parameter" || part.name !== "@";
  return part.type === "text" && (!/[*?[]/.test(part.text) || (part.text === "[" && word.length === 1));
}

export function expandWords(words: Word[], scope: Scope): string[] {
  const all: string[] = [];
  for (const word of words) {
    if (word.every(staysWhole)) {
      all.push(expandText(word, scope));
      continue;
    }
    for (const { text, pattern } of split(word, scope)) {
      const paths = isPattern(pattern) ? matchingPaths(pattern, scope) : [];
      all.push(...(paths.length > 0 ? paths : [text]));
    }
  }
  return all;
}
