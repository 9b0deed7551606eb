// A k3s that something else installed: get.k3s.io, k3sup or a playbook.
import { basename } from "node:path/posix";
import { parseEnv } from "node:util";
import { split } from "shlex";
import { parseDocument } from "yaml";
import type { Role } from "../../../config/flags";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import known from "../../../config/k3s-flags.json";
import { parseYaml } from "../../../config/yaml-file";
import { Failure } from "../../common/report";
import { HEADER } from "../../ledger/file";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { CONFIG_FILE, DROP_INS } from "../k3s/paths";
import { hasJoined } from "../k3s/state";
import { UNITS } from "../os/systemd";

/** Every flag as the list of its values, which is what k3s makes of its files too. */
export type FlagLists = Record<string, string[]>;

export interface Foreign {
  unit: string;
  role: Role;
  binary: string;
  flags: FlagLists;
  /** The service's environment, apart from the variables that stand for flags. */
  env: Record<string, string>;
  dataDir: string;
  /** The unit, its drop-ins and environment files, and k3s's config files. */
  paths: string[];
}

const TYPES: Record<string, string> = { ...known.both, ...known.server, ...known.agent };
const SHORT: Record<string, string> = {
  t: "token",
  s: "server",
  d: "data-dir",
  i: "node-ip",
  o: "write-kubeconfig",
  c: "config",
};

const flagOfVariable = (name: string): string =>
  name === "K3S_URL" ? "server" : name.slice(4).toLowerCase().replaceAll("_", "-");
const standsForFlag = (name: string): boolean => name.startsWith("K3S_") && flagOfVariable(name) in TYPES;

function flagsOfArguments(words: string[]): [string, string][] {
  const flags: [string, string][] = [];
  for (let index = 0; index < words.length; index++) {
    const [, given, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(words[index] ?? "") ?? [];
    const name = given && (SHORT[given] ?? given);
    if (name) flags.push([name, value ?? (TYPES[name] === "bool" ? "true" : (words[++index] ?? ""))]);
  }
  return flags;
}

/** The environment is beaten by the files, and they by the command line, whose lists add to theirs. */
function effectiveFlags(env: Record<string, string>, configs: string[], words: string[]): FlagLists {
  const flags: FlagLists = {};
  for (const [name, value] of Object.entries(env)) if (standsForFlag(name)) flags[flagOfVariable(name)] = [value];
  for (const [key, value] of configs.flatMap((text) => Object.entries(parseYaml(text, { schema: "failsafe" }) ?? {}))) {
    const name = key.replace(/\+$/, "");
    flags[name] = [...(key === name ? [] : (flags[name] ?? [])), ...[value].flat().map(String)];
  }
  for (const [name, value] of flagsOfArguments(words))
    flags[name] = [...(TYPES[name] === "list" ? (flags[name] ?? []) : []), value];
  return flags;
}

function settings(unitText: string, name: string): string[] {
  const joined = unitText.replace(/\\\r?\n/g, " ").replaceAll("%%", "%");
  return [...joined.matchAll(new RegExp(`^\\s*${name}=(.*)$`, "gm"))].map(([, value = ""]) => value.trim());
}

function readUnit(unit: string, files: Map<string, string>): Foreign | undefined {
  const inOrder = (isWanted: (path: string) => boolean): string[] => [...files.keys()].filter(isWanted).sort();
  const texts = (paths: string[]): string[] => paths.map((path) => files.get(path) ?? "");
  const unitPaths = inOrder((path) => path === `${UNITS}/${unit}` || path.startsWith(`${UNITS}/${unit}.d/`));
  const unitText = texts(unitPaths).join("\n");
  const [binary = "", role, ...words] = split(settings(unitText, "ExecStart").at(-1) ?? "");
  if (role !== "server" && role !== "agent") return undefined;

  const named = settings(unitText, "EnvironmentFile").map((path) =>
    path.replace(/^-/, "").replace("%N", basename(unit, ".service")),
  );
  const envPaths = named.filter((path) => files.has(path));
  const inline = settings(unitText, "Environment").flatMap((line) => split(line));
  const env = parseEnv([...inline, ...texts(envPaths)].join("\n")) as Record<string, string>;
  const configPaths = inOrder((path) => path.startsWith(CONFIG_FILE) && !files.get(path)?.startsWith(HEADER));
  const flags = effectiveFlags(env, texts(configPaths), words);
  return {
    unit,
    role,
    binary,
    flags,
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !standsForFlag(name))),
    dataDir: flags["data-dir"]?.[0] ?? DEFAULT_DATA_DIRECTORY,
    paths: [...unitPaths, ...envPaths, ...configPaths],
  };
}

/** Other people's files that beat our own settings, each as a sentence. `flags` are the names of those that we set. */
export function overridesIn(others: Map<string, string>, service: string, flags: string[]): string[] {
  const guarded = [...flags, "data-dir", "server", "cluster-init"];
  return [...others].flatMap(([path, text]) => {
    if (path === `${UNITS}/${service}.env`) return `${path} sets k3s's environment`;
    if (path.startsWith(`${UNITS}/${service}.d/`) && settings(text, "ExecStart").length > 0)
      return `${path} replaces k3s's command line`;
    if (!path.startsWith(`${DROP_INS}/`)) return [];
    const document = parseDocument(text, { schema: "failsafe" });
    const overridden = guarded.filter((flag) => document.has(flag));
    return overridden.length > 0 ? `${path} overrides ${[...new Set(overridden)].join(", ")}` : [];
  });
}

export function parseForeign(name: string, files: Map<string, string>): Foreign | undefined {
  const units = [...files].filter(([path, text]) => path.endsWith(".service") && !text.startsWith(HEADER));
  const found = units.flatMap(([path]) => readUnit(basename(path), files) ?? []);
  if (found.length <= 1) return found[0];
  throw new Failure(
    `${name}: it has the units ${found.map(({ unit }) => unit).join(" and ")}. Remove the one that is not in use.`,
  );
}

/** The texts of k3s's units and config files, whoever wrote them, by path. */
export async function readServiceFiles(machine: Machine): Promise<Map<string, string>> {
  const print = sh`set -- ${UNITS}/k3s*.service; [ -f "$1" ] || exit 0
for path in "$@" ${UNITS}/k3s*.service.env ${UNITS}/k3s*.service.d/*.conf /etc/default/k3s* /etc/sysconfig/k3s* ${CONFIG_FILE} ${DROP_INS}/*.yaml ${DROP_INS}/*.yml; do
  if [ -f "$path" ]; then printf '%s\0' "$path"; cat "$path"; printf '\0'; fi
done`;
  const output = await machine.run("looking for another k3s", print);
  return new Map([...output.matchAll(/([^\0]*)\0([^\0]*)\0/g)].map(([, path = "", text = ""]) => [path, text]));
}

/** The ledger says whether a k3s is ours, however its files have been edited since. */
export async function findForeign(machine: Machine): Promise<Foreign | undefined> {
  return (await hasJoined(machine)) ? undefined : parseForeign(machine.name, await readServiceFiles(machine));
}
