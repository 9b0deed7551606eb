import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { checkout } from "./process";

/** The stack's `k3s:` keys without their prefix. Loosely typed, since tests also write what the schema refuses. */
export interface StackConfig {
  version: string;
  ssh: Record<string, unknown>;
  artifacts: Record<string, unknown>;
  nodes: Record<string, Record<string, unknown>>;
  [key: string]: unknown;
}

export const stackFile = join(checkout, "Pulumi.lab.yaml");
const prefix = "k3s:";

export async function editStackFile(edit: (config: StackConfig) => unknown): Promise<void> {
  const stack = parse(await readFile(stackFile, "utf8")) as { config: Record<string, unknown> };
  const entries = Object.entries(stack.config);
  const others = entries.filter(([key]) => !key.startsWith(prefix));
  const ours = entries
    .filter(([key]) => key.startsWith(prefix))
    .map(([key, value]) => [key.slice(prefix.length), value]);

  const config = Object.fromEntries(ours) as StackConfig;
  await edit(config);

  const edited = Object.entries(config).map(([key, value]) => [prefix + key, value]);
  stack.config = Object.fromEntries([...others, ...edited]) as Record<string, unknown>;
  // Pulumi reads YAML 1.1, where an unquoted "no" or "0644" is not text.
  await writeFile(stackFile, stringify(stack, { version: "1.1", aliasDuplicateObjects: false }));
}
