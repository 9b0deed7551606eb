// Reads the YAML that people write, within limits that no file can turn into a hang, and writes the YAML that k3s reads.
import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import type { Document, DocumentOptions, ParseOptions, Scalar, SchemaOptions, YAMLError } from "yaml";
import { isAlias, isCollection, isNode, isPair, isScalar, parseDocument, stringify, visit } from "yaml";

export const MAX_FILE_MIB = 4;

/** Enough for each node of the largest cluster to repeat 6 KiB of shared settings. */
export const MAX_ALIASED_MIB = 32;

/** Errors call the file "it", because the caller names it. */
export function readText(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(stats ? "it is not a file" : "it does not exist");
  if (stats.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`it is larger than the limit of ${MAX_FILE_MIB} MiB`);
  const bytes = readFileSync(path);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error("it is not UTF-8 text; save it as UTF-8");
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

/** Gives the line's number and never its text, which may hold a secret. */
class LineError extends Error {
  constructor(source: string, offset: number | undefined, reason: string) {
    super(`line ${source.slice(0, offset ?? 0).split("\n").length} ${reason}`);
  }
}

interface Anchor {
  node: unknown;
  /** The length of its text with all aliases written out. Unset until the end of the node is reached. */
  size?: number;
}

/**
 * Replaces each alias in the documents of `source` by the node that it names. The library's own limit counts aliases,
 * so it refuses a harmless file with many and misses a bomb built from empty lists. This one measures what they add.
 */
export function expandAliases(documents: Document[], source: string): void {
  const anchors = new Map<string, Anchor>();
  let added = 0;

  function resolve(name: string, offset: number | undefined): unknown {
    const refuse = (reason: string): LineError => new LineError(source, offset, reason);
    const anchor = anchors.get(name);
    if (!anchor) throw refuse("has an alias with no anchor before it; put a value that starts with * in quotes");
    if (anchor.size === undefined) throw refuse("has an alias inside the value that it refers to");
    added += anchor.size;
    if (added > MAX_ALIASED_MIB * 2 ** 20) {
      throw refuse(`has an alias that expands the file by more than the limit of ${MAX_ALIASED_MIB} MiB`);
    }
    return anchor.node;
  }

  function expand(node: unknown): unknown {
    if (isAlias(node)) return resolve(node.source, node.range?.[0]);
    if (isPair(node)) return Object.assign(node, { key: expand(node.key), value: expand(node.value) });
    if (!isNode(node)) return node;
    const anchor: Anchor = { node };
    const addedBefore = added;
    if (node.anchor) anchors.set(node.anchor, anchor);
    if (isCollection(node)) node.items = node.items.map(expand);
    const [start = 0, end = 0] = node.range ?? [];
    anchor.size = end - start + added - addedBefore;
    return node;
  }

  for (const document of documents) {
    anchors.clear();
    expand(document.contents);
  }
}

/** The library's own search for repeated keys takes quadratic time. */
function repeatedKeys(document: Document): Scalar[] {
  const repeated: Scalar[] = [];
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) repeated.push(key);
        seen.add(key.value);
      }
    },
  });
  return repeated;
}

/** The library's own message quotes the file, and its codes do not say what was typed. */
function describeSyntaxError({ code, pos }: YAMLError, source: string): string {
  const line = source.slice(source.lastIndexOf("\n", pos[0] - 1) + 1).split("\n", 1)[0] ?? "";
  if (code === "TAB_AS_INDENT") return "is indented with a tab; use spaces";
  if (code === "MULTIPLE_DOCS") return "starts a second YAML document; remove the --- line";
  if (line.includes("\u00a0")) return "has a non-breaking space; replace it with an ordinary space";
  if (line.startsWith("```")) return "is a Markdown code fence; remove it";
  return `is not valid YAML (${code.toLowerCase().replaceAll("_", " ")}); check its indentation, colons and quotes`;
}

/** The value of a file with one YAML document. A repeated key is refused, unless `onRepeatedKey` hears of it. */
export function parseYaml(
  source: string,
  options: ParseOptions & DocumentOptions & SchemaOptions = {},
  onRepeatedKey?: (key: string) => void,
): unknown {
  const document = parseDocument(source, { merge: true, uniqueKeys: false, ...options });
  const [error] = document.errors;
  if (error) throw new LineError(source, error.pos[0], describeSyntaxError(error, source));
  for (const { value, range } of repeatedKeys(document)) {
    if (!onRepeatedKey) throw new LineError(source, range?.[0], `repeats the key ${String(value)}; remove one`);
    onRepeatedKey(String(value));
  }
  expandAliases([document], source);
  return document.toJS();
}

/** k3s reads YAML 1.1, where a password such as `no` or `0123` is not text unless it is quoted. */
export const toYaml = (value: unknown): string =>
  stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
