import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import type { Document, DocumentOptions, ParseOptions, SchemaOptions } from "yaml";
import { isScalar, LineCounter, parseDocument, visit } from "yaml";

export const MOST_MEBIBYTES = 4;

/** A file that a person wrote. Errors say what is wrong with "it", for the caller to name the file. */
export function readText(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(stats ? "it is not a file" : "it does not exist");
  if (stats.size > MOST_MEBIBYTES * 2 ** 20) throw new Error(`it is over the limit of ${MOST_MEBIBYTES} MiB`);
  const bytes = readFileSync(path);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error("it is not UTF-8 text; save it as UTF-8");
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

/** Errors give the line's number and never its text, which may hold a secret. */
export function parseYaml(source: string, options: ParseOptions & DocumentOptions & SchemaOptions = {}): Document {
  const lineCounter = new LineCounter();
  const refuse = (offset: number, why: string): never => {
    throw new Error(`line ${lineCounter.linePos(offset).line} ${why}`);
  };
  // The library's own search for repeated keys takes quadratic time.
  const document = parseDocument(source, { merge: true, uniqueKeys: false, lineCounter, ...options });
  for (const { pos, code } of document.errors) {
    refuse(pos[0], `is not valid YAML (${code.toLowerCase().replaceAll("_", " ")})`);
  }
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) refuse(key.range?.[0] ?? 0, `repeats the key ${String(key.value)}`);
        seen.add(key.value);
      }
    },
  });
  return document;
}
