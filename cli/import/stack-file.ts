import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { stringify } from "yaml";
import { parseYaml } from "../../config/yaml-file";
import { pulumi } from "../pulumi";
import type { Secret } from "./secrets";

interface StackFile {
  config?: Record<string, unknown>;
}

/** Pulumi hands a program its config in one environment variable, which Linux caps at 128 KiB. */
const MAX_CONFIG_BYTES = 120_000;

export function isTooLarge(config: Record<string, unknown>): boolean {
  return Buffer.byteLength(JSON.stringify(JSON.stringify(config))) > MAX_CONFIG_BYTES;
}

/** `compat` quotes whatever either version of YAML would not read as text, such as `no` and `0644`. */
export function renderStackFile(config: Record<string, unknown>, existing: StackFile = {}): string {
  const keys = [...new Set(["version", ...Object.keys(config)])].filter((key) => key in config);
  const ours = Object.fromEntries(keys.map((key) => [`k3s:${key}`, config[key]]));
  return stringify({ ...existing, config: { ...existing.config, ...ours } }, { compat: "yaml-1.1", lineWidth: 0 });
}

/** The comment that gives an editor the schema. The template's other comments are about an empty stack. */
const schemaLineIn = (text: string): string => /^# yaml-language-server:.*\n/m.exec(text)?.[0] ?? "";

/** Fills a new or empty stack of the project in the current folder. Secrets reach Pulumi on its standard input. */
export async function storeInStack(stack: string, config: Record<string, unknown>, secrets: Secret[]): Promise<string> {
  if (!existsSync("Pulumi.yaml"))
    throw new Error("--stack needs a Pulumi project; run the command in the folder that has Pulumi.yaml");
  const file = `Pulumi.${stack.split("/").at(-1)}.yaml`;
  const text = (): string => (existsSync(file) ? readFileSync(file, "utf8") : "");
  const current = (): StackFile => {
    try {
      return (parseYaml(text()) as StackFile | null) ?? {};
    } catch (error) {
      throw new Error(`cannot read ${file}: ${(error as Error).message}`, { cause: error });
    }
  };
  if (Object.keys(current().config ?? {}).some((key) => key.startsWith("k3s:"))) {
    throw new Error(`${file} already describes a cluster; choose another stack, or remove its k3s: keys`);
  }
  const schemaLine = schemaLineIn(text());
  await pulumi(["stack", "select", "--create", "--non-interactive"], { stack });
  const before = text();
  writeFileSync(file, schemaLine + renderStackFile(config, current()));
  try {
    for (const { key, value } of secrets) {
      // Pulumi drops the last line end of its input.
      const input = value.replace(/\n$/, "\n\n");
      await pulumi(["config", "set", "--non-interactive", "--secret", "--path", key], { stack, input });
    }
  } catch (error) {
    // A stack without its token would initialize a cluster with a generated one.
    writeFileSync(file, before);
    throw error;
  }
  return file;
}
