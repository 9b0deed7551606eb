// A k3s that something else installed: get.k3s.io, k3sup or a playbook.
import { basename, dirname, isAbsolute } from "node:path/posix";
import { parseDocument } from "yaml";
import type { Role } from "../../../config/flags";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { Failure, messageOf } from "../../common/report";
import { HEADER } from "../../ledger/file";
import type { Machine } from "../../ssh/machine";
import type { Part } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import { CONFIG_DIRECTORY, CONFIG_FILE, DROP_INS, serviceOf } from "../k3s/paths";
import { hasJoined } from "../k3s/state";
import { INIT_SCRIPTS, openrc, openrcName } from "../os/openrc";
import { systemd, UNITS } from "../os/systemd";
import type { FlagLists } from "./flags";
import { configFileOf, effectiveFlags, standsForFlag } from "./flags";
import type { Service } from "./init-script";
import { readInitScript } from "./init-script";
import type { Directive } from "./unit";
import { commandWords, directivesOf, fileVariables, inlineVariables, ownDirectives, valuesOf } from "./unit";

/** Texts by path. */
export type Files = Map<string, string>;

export interface Foreign {
  unit: string;
  role: Role;
  binary: string;
  flags: FlagLists;
  /** The service's environment, apart from the variables that stand for flags. */
  env: Record<string, string>;
  dataDir: string;
  /** The files in k3s's own places that it reads now, or would read under our unit. */
  paths: string[];
  /** The environment and config files that it reads from other places, which may serve others too. */
  elsewhere: string[];
  /** What has been added to the unit and its drop-ins, by path. */
  directives: Record<string, Directive[]>;
}

interface Command {
  role: Role;
  binary: string;
  words: string[];
  env: Record<string, string>;
  unitPaths: string[];
  envPaths: string[];
  configFile: string;
}

const sortedPaths = (files: Files, isWanted: (path: string) => boolean): string[] =>
  [...files.keys()].filter(isWanted).sort();

const isConfigOf = (main: string, path: string): boolean =>
  path === main || (dirname(path) === `${main}.d` && /\.ya?ml$/i.test(path));

const OPENRC_PLACES = [INIT_SCRIPTS, "/etc/conf.d", "/etc/logrotate.d"].map((folder) => `${folder}/k3s`);
const OWN_PLACES = [`${UNITS}/k3s`, "/etc/default/k3s", "/etc/sysconfig/k3s", CONFIG_FILE, ...OPENRC_PLACES];
const OPENRC_ENVIRONMENT = /^\/etc\/rancher\/k3s\/k3s[^/]*\.env$/;

const isInOwnPlace = (path: string, isOpenrc = false): boolean =>
  OWN_PLACES.some((start) => path.startsWith(start)) || (isOpenrc && OPENRC_ENVIRONMENT.test(path));

const hasInitScript = (unit: string, files: Files): boolean => files.has(`${INIT_SCRIPTS}/${openrcName(unit)}`);

function readSystemdUnit(unit: string, files: Files, hostname: string): Service {
  const unitPaths = sortedPaths(files, (path) => path === `${UNITS}/${unit}` || dirname(path) === `${UNITS}/${unit}.d`);
  const directives = unitPaths.flatMap((path) => directivesOf(files.get(path) ?? ""));
  const values = (name: string): string[] => valuesOf(directives, name, unit, hostname);
  const envPaths = values("EnvironmentFile").map((path) => path.replace(/^-/, ""));
  const env = inlineVariables(values("Environment"));
  for (const path of envPaths) Object.assign(env, fileVariables(files.get(path) ?? ""));
  return { commandLine: commandWords(values("ExecStart").at(-1) ?? "", env), env, unitPaths, envPaths };
}

function commandOf(unit: string, files: Files, hostname: string): Command | undefined {
  const { commandLine, env, unitPaths, envPaths } = hasInitScript(unit, files)
    ? readInitScript(openrcName(unit), files)
    : readSystemdUnit(unit, files, hostname);
  const [binary = "", ...given] = commandLine;
  // Flags such as --debug may come before the role.
  const role = given.find((word) => word === "server" || word === "agent");
  if (!role || !(given[0] === role || given[0]?.startsWith("--"))) return undefined;
  const words = given.toSpliced(given.indexOf(role), 1);
  return { role, binary, words, env, unitPaths, envPaths, configFile: configFileOf(env, words) };
}

/** What a unit runs, given the texts of all that it reads. */
export function readUnit(unit: string, files: Files, hostname = ""): Foreign | undefined {
  const command = commandOf(unit, files, hostname);
  if (!command) return undefined;
  const { role, binary, words, env, unitPaths, envPaths, configFile } = command;
  if (!isAbsolute(configFile))
    throw new Error(`its config file ${configFile} is not an absolute path; put the flags in ${CONFIG_FILE}`);
  const configPaths = sortedPaths(files, (path) => isConfigOf(configFile, path));
  const configs = configPaths.map((path) => files.get(path) ?? "");
  const flags = effectiveFlags(role, env, configs, words);

  const ours = `${UNITS}/${serviceOf(role)}`;
  const isOpenrc = hasInitScript(unit, files);
  const { environment } = (isOpenrc ? openrc : systemd).filesOf(serviceOf(role));
  const dormant = sortedPaths(
    files,
    (path) => isConfigOf(CONFIG_FILE, path) || path === environment || dirname(path) === `${ours}.d`,
  );
  const read = [...unitPaths, ...envPaths.filter((path) => files.has(path)), ...configPaths];
  const units = isOpenrc ? [] : unitPaths;
  const added = units.map((path): [string, Directive[]] => [path, ownDirectives(files.get(path) ?? "")]);
  return {
    unit,
    role,
    binary,
    flags,
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !standsForFlag(name))),
    dataDir: flags["data-dir"]?.[0]?.replace(/(.)\/+$/, "$1") ?? DEFAULT_DATA_DIRECTORY,
    paths: [...new Set([...read, ...dormant])].filter((path) => isInOwnPlace(path, isOpenrc)),
    elsewhere: read.filter((path) => !isInOwnPlace(path, isOpenrc)),
    directives: Object.fromEntries(added.filter(([, directives]) => directives.length > 0)),
  };
}

/** Other people's files that beat our own settings, each as a sentence. `flags` are the names of those that we set. */
export function overridesIn(others: Files, service: string, flags: string[]): string[] {
  const guarded = [...flags, "data-dir", "server", "cluster-init"];
  return [...others].flatMap(([path, text]) => {
    if ([systemd, openrc].some((manager) => path === manager.filesOf(service).environment))
      return `${path} sets k3s's environment`;
    if (path.startsWith(`${UNITS}/${service}.d/`) && directivesOf(text).some(({ name }) => name === "ExecStart"))
      return `${path} replaces k3s's command line`;
    if (path === CONFIG_FILE || !isConfigOf(CONFIG_FILE, path)) return [];
    const document = parseDocument(text, { schema: "failsafe" });
    const overridden = guarded.filter((flag) => document.has(flag));
    return overridden.length > 0 ? `${path} overrides ${[...new Set(overridden)].join(", ")}` : [];
  });
}

/** Ours may be there already, if an adoption was cut off. */
const withoutOurs = (files: Files): Files =>
  new Map([...files].filter(([, text]) => !text.replace(/^#!.*\n/, "").startsWith(HEADER)));

const unitsIn = (files: Files): string[] =>
  [...files.keys()]
    .filter((path) => path.endsWith(".service") || dirname(path) === INIT_SCRIPTS)
    .map((path) => basename(path));

export function parseForeign(name: string, files: Files, hostname = ""): Foreign | undefined {
  const theirs = withoutOurs(files);
  const found = unitsIn(theirs).flatMap((unit) => {
    try {
      return readUnit(unit, theirs, hostname) ?? [];
    } catch (error) {
      throw new Failure(`${name}: cannot read the settings of ${unit}: ${messageOf(error)}`);
    }
  });
  if (found.length <= 1) return found[0];
  throw new Failure(
    `${name}: it has the units ${found.map(({ unit }) => unit).join(" and ")}. Remove the one that is not in use.`,
  );
}

/** The texts of those of `paths` that are files. */
export async function readFiles(machine: Machine, step: string, paths: Part, before = sh`:`): Promise<Files> {
  const print = sh`${before}
for path in ${paths}; do
  if [ -f "$path" ]; then printf '%s\0' "$path"; cat "$path"; printf '\0'; fi
done`;
  const output = await machine.run(step, print);
  return new Map([...output.matchAll(/([^\0]*)\0([^\0]*)\0/g)].map(([, path = "", text = ""]) => [path, text]));
}

/** The texts of k3s's units and config files, whoever wrote them, by path. */
export function readServiceFiles(machine: Machine): Promise<Files> {
  const step = "looking for another k3s";
  if (machine.facts.openrc) {
    const places = OPENRC_PLACES.map((start) => sh`${start}*`);
    const paths = sh`${places} ${CONFIG_DIRECTORY}/k3s*.env ${CONFIG_FILE} ${DROP_INS}/*`;
    return readFiles(machine, step, paths, sh`set -- ${INIT_SCRIPTS}/k3s*; [ -f "$1" ] || exit 0`);
  }
  const paths = sh`"$@" ${UNITS}/k3s*.service.env ${UNITS}/k3s*.service.d/*.conf /etc/default/k3s* /etc/sysconfig/k3s* ${CONFIG_FILE} ${DROP_INS}/*`;
  return readFiles(machine, step, paths, sh`set -- ${UNITS}/k3s*.service; [ -f "$1" ] || exit 0`);
}

/** Adds the files that units name outside k3s's own places. An environment file may in turn name the config file. */
async function withNamedFiles(machine: Machine, usual: Files): Promise<Files> {
  const files = withoutOurs(usual);
  const add = async (pathsOf: (command: Command) => Part[]): Promise<void> => {
    const commands = unitsIn(files).flatMap((unit) => commandOf(unit, files, machine.facts.hostname) ?? []);
    const paths = commands.flatMap(pathsOf);
    if (paths.length === 0) return;
    for (const [path, text] of await readFiles(machine, "reading k3s's settings", paths)) files.set(path, text);
  };
  await add(({ envPaths }) => envPaths.filter((path) => !isInOwnPlace(path, machine.facts.openrc)));
  await add(({ configFile }) => (configFile === CONFIG_FILE ? [] : [configFile, sh`${configFile}.d/*`]));
  return files;
}

/** The ledger says whether a k3s is ours, however its files have been edited since. */
export async function findForeign(machine: Machine): Promise<Foreign | undefined> {
  if (await hasJoined(machine)) return undefined;
  const files = await withNamedFiles(machine, await readServiceFiles(machine));
  return parseForeign(machine.name, files, machine.facts.hostname);
}
