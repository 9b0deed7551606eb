// Ansible and kubectl read YAML with ports of libyaml, which accepts more than the standard does.
import { CST, Lexer } from "yaml";

/** Allows a comment without a space before it, and a repeated key, of which the last counts. */
export const AS_LIBYAML = { strict: false, uniqueKeys: false } as const;

interface Token {
  type: string | null;
  start: number;
  end: number;
}

/** The lexer's markers, which stand for no text. */
const MARKERS = new Set<Token["type"]>(["scalar", "doc-mode", "flow-error-end"]);

function* tokensOf(source: string): Generator<Token> {
  let end = 0;
  let type: Token["type"] = null;
  for (const text of new Lexer().lex(source)) {
    type = type === "scalar" ? "text" : CST.tokenType(text);
    if (!MARKERS.has(type)) yield { type, start: end, end: (end += text.length) };
  }
}

const opens = ({ type }: Token): boolean => type === "flow-seq-start" || type === "flow-map-start";
const closes = ({ type }: Token): boolean => type === "flow-seq-end" || type === "flow-map-end";

/** The length of the quoted or bracketed value that `text` starts with, or 0 if it is never closed. */
function valueLength(text: string): number {
  let depth = 0;
  for (const token of tokensOf(text)) {
    depth += Number(opens(token)) - Number(closes(token));
    if (depth === 0) return token.end;
  }
  return 0;
}

function nextMultilineValue(source: string): { start: number; end: number } | undefined {
  let end = 0;
  for (const token of tokensOf(source)) {
    if (token.start < end || !(opens(token) || token.type?.endsWith("quoted-scalar"))) continue;
    end = token.start + valueLength(source.slice(token.start));
    if (end === token.start) return undefined;
    if (source.slice(token.start, end).includes("\n")) return { start: token.start, end };
  }
  return undefined;
}

/**
 * libyaml does not care how the further lines of a quoted or bracketed value are indented. This indents them as the
 * standard demands, which changes no value and no line's number.
 */
export function indentContinuations(source: string): string {
  let done = "";
  let rest = source;
  for (let value = nextMultilineValue(rest); value; value = nextMultilineValue(rest)) {
    const column = value.start - rest.lastIndexOf("\n", value.start);
    const indented = rest.slice(value.start, value.end).replaceAll("\n", `\n${" ".repeat(Math.min(column, 80))}`);
    done += rest.slice(0, value.start) + indented;
    rest = rest.slice(value.end);
  }
  return done + rest;
}
