// From what Pulumi gives a program to the arguments of `Cluster`. Each key arrives as one string, with JSON for maps.
import { existsSync, readFileSync } from "node:fs";
import { ConfigError } from "./problems";
import { TOP_LEVEL_KEYS } from "./schema";
import { lostSharedParts } from "./shared-keys";
import { ALTERED_NUMBER, parseAsText, replaceAlteredNumbers } from "./unquoted-numbers";
import { closestTo, isMap, MisplacedKey, withoutPunctuation } from "./values";

const PREFIX = "k3s:";

/** Keys that are text even when they look like JSON. */
const TEXT_KEYS = new Set(["token", "apiEndpoint", "dataDir", "nodesFile", "rotateCertificates"]);

/** No program that calls `readStackConfig` may have project keys of these names. */
const RESERVED_PROJECT_KEYS = new Set(["k3s", "version", "nodes", "ssh", "token"]);

/** A stack file may have had a project key of one of these names before it was a key of ours. */
export const LATER_KEYS = new Set(["groups", "env", "verify"]);

const MISTYPED_NAMESPACE = /^(k\ds?|ks3|3ks|k3s.?pulumi)$/i;

/** Integers beyond 2^53, as sysctls have, keep their digits as text. Beyond 2^63 Pulumi has already rounded them. */
function keepDigits(_key: string, value: unknown, { source = "" } = {}): unknown {
  const isExact = /^-?\d+$/.test(source) && BigInt.asIntN(64, BigInt(source)) === BigInt(source);
  return isExact && !Number.isSafeInteger(value) ? source : value;
}

function decode(key: string, value: string): unknown {
  if (TEXT_KEYS.has(key) || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value, keepDigits);
  } catch {
    return value;
  }
}

export interface StackSource {
  project?: string;
  /** The stack file, in which numbers are still written as they were typed. */
  file?: string;
  /** Pulumi.yaml, in which a program can declare keys of its own. */
  projectFile?: string;
  /** Whether the program reads only `k3s:` keys, so that a key of ours in any other place must be a mistake. */
  strict?: boolean;
  /** Is told of each key that may be a mistake, or may be the program's own. */
  warn?: (message: string) => void;
}

const mapIn = (value: unknown): Record<string, unknown> => (isMap(value) ? value : {});

function readAsText(file: string | undefined): Record<string, unknown> {
  if (!file || !existsSync(file)) return {};
  try {
    return mapIn(parseAsText(readFileSync(file, "utf8")));
  } catch (error) {
    throw new ConfigError([{ path: [], message: `cannot read ${file}: ${(error as Error).message}` }]);
  }
}

/** A key that looks like one of ours, in a place where it has no effect. */
interface Suspect {
  key: string;
  advice: string;
  isError: boolean;
}

/** The key of ours in `protect`, `api_endpoint`, `ssh.user` or `k3s-protect`. */
function ourKeyIn(name: string): string | undefined {
  const bare = withoutPunctuation(name.replace(/^k3s[._-]?/i, "").replace(/\..*/, ""));
  return TOP_LEVEL_KEYS.find((key) => withoutPunctuation(key) === bare);
}

function suspectInProject(key: string, name: string, { strict = false, projectFile }: StackSource): Suspect[] {
  if (name === "k3s") {
    return [{ key, advice: "is not a section; give each key the prefix instead, as in k3s:version", isError: true }];
  }
  const exact = ourKeyIn(name);
  const meant = exact ?? (strict ? closestTo(name, TOP_LEVEL_KEYS) : undefined);
  if (!meant) return [];
  const advice = `has no effect without the k3s: prefix; write k3s:${meant}`;
  if (strict || RESERVED_PROJECT_KEYS.has(name))
    return [{ key, advice, isError: exact !== undefined && !LATER_KEYS.has(exact) }];

  const declared = mapIn(readAsText(projectFile).config);
  if ([declared[name], declared[key]].some((declaration) => mapIn(declaration).type)) return [];
  const otherwise = "or, if it is your program's own key, declare it with a type under config in Pulumi.yaml";
  return [{ key, advice: `${advice} ${otherwise}`, isError: false }];
}

/** Pulumi files a key that was typed without a prefix under the project's name. */
function suspectInConfig(key: string, source: StackSource): Suspect[] {
  const [namespace = "", name = ""] = key.split(":");
  if (key.startsWith(PREFIX)) return [];
  if (namespace === source.project) return suspectInProject(key, name, source);
  const meant = MISTYPED_NAMESPACE.test(namespace) && ourKeyIn(name);
  const advice = `has no effect with this prefix; write k3s:${meant}`;
  return meant ? [{ key, advice, isError: source.strict ?? false }] : [];
}

/** Pulumi reads nothing that is beside `config:`. A key there without the prefix may only hold a YAML anchor. */
function suspectBesideConfig(key: string, { strict = false }: StackSource): Suspect[] {
  const advice = "has no effect outside the config: section";
  if (key.startsWith(PREFIX)) return [{ key, advice: `${advice}; indent it under config:`, isError: strict }];
  const meant = strict && ourKeyIn(key);
  return meant ? [{ key, advice: `${advice}; indent it under config: and write k3s:${meant}`, isError: false }] : [];
}

/** The `k3s:` keys of a stack's config as one object. A misplaced key is included, to be reported with other errors. */
export function fromStackConfig(config: Record<string, string>, source: StackSource = {}): Record<string, unknown> {
  const stackFile = readAsText(source.file);
  const typed = mapIn(stackFile.config);
  const args = new Map<string, unknown>();
  for (const [key, value] of Object.entries(config).filter(([key]) => key.startsWith(PREFIX))) {
    const name = key.slice(PREFIX.length);
    args.set(
      name,
      replaceAlteredNumbers(decode(name, value), typed[key], () => ALTERED_NUMBER),
    );
  }

  const shared = mapIn(readAsText(source.projectFile).config);
  for (const [name, own] of args) {
    const warning = lostSharedParts(name, own, shared[PREFIX + name]);
    if (warning) source.warn?.(warning);
  }

  const suspects = [
    ...Object.keys(config).flatMap((key) => suspectInConfig(key, source)),
    ...Object.keys(stackFile).flatMap((key) => suspectBesideConfig(key, source)),
  ];
  for (const { key, advice, isError } of suspects) {
    if (isError) args.set(key, new MisplacedKey(advice));
    else source.warn?.(`${key} ${advice}`);
  }
  return Object.fromEntries(args);
}
