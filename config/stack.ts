// Pulumi hands every config key over as one string, with JSON for structured values.
import { existsSync, readFileSync } from "node:fs";
import { mendNumbers, parseAsText, RESPELLED } from "./spelling";
import { isMap } from "./values";

const NAMESPACE = "k3s:";

/** Keys that are text even when they look like JSON. */
const TEXT_KEYS = new Set(["token", "apiEndpoint", "dataDir", "nodesFile", "rotateCertificates"]);

/** The keys that people set without the namespace, which Pulumi then files under the project's name. */
const OFTEN_UNPREFIXED = new Set(["k3s", "version", "nodes", "ssh", "token"]);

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
  /** The stack file, in which numbers still have the spelling that they were typed in. */
  file?: string;
}

function ourKeys<V>(config: Record<string, V>): [string, V][] {
  const ours = Object.entries(config).filter(([key]) => key.startsWith(NAMESPACE));
  return ours.map(([key, value]) => [key.slice(NAMESPACE.length), value]);
}

function typedKeys(file: string | undefined): Record<string, unknown> {
  const stack = file && existsSync(file) ? parseAsText(readFileSync(file, "utf8")) : undefined;
  return isMap(stack) && isMap(stack.config) ? Object.fromEntries(ourKeys(stack.config)) : {};
}

/** The `k3s:` keys of a stack's config as one object. A key that lacks the prefix is passed on, to be refused. */
export function fromStackConfig(
  config: Record<string, string>,
  { project, file }: StackSource = {},
): Record<string, unknown> {
  const typed = typedKeys(file);
  const strays = [...OFTEN_UNPREFIXED].map((key) => `${project}:${key}`).filter((key) => Object.hasOwn(config, key));
  return Object.fromEntries([
    ...ourKeys(config).map(
      ([key, value]) => [key, mendNumbers(decode(key, value), typed[key], () => RESPELLED)] as const,
    ),
    ...(project === "k3s" ? [] : strays).map((key) => [key, config[key]] as const),
  ]);
}
