// Finds the playbook that installs k3s, and reads its plays. Nothing of it is run.
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isMap } from "../../../config/values";
import { readText } from "../../../config/yaml-file";
import { isFolder, naming } from "./files";
import { parseAnsibleYaml } from "./values";

type Entry = Record<string, unknown>;

export interface Play {
  file: string;
  hosts: string;
  remoteUser?: unknown;
  variables: Entry;
  variableFiles: string[];
  roles: { name: string; variables: Entry }[];
  /** Whether it has tasks of its own that may change a machine or a variable. */
  hasTasks: boolean;
}

const mapsIn = (value: unknown): Entry[] => (Array.isArray(value) ? value.filter(isMap) : []);
const mapIn = (value: unknown): Entry => (isMap(value) ? value : {});
const textsIn = (value: unknown): string[] => [value].flat(2).filter((item) => typeof item === "string");

/** A task's keys, without the collection before its module's name. */
const plainKeys = (task: Entry): Entry =>
  Object.fromEntries(Object.entries(task).map(([key, value]) => [key.replace(/^\w+\.\w+\./, ""), value]));

export function tasksIn(list: unknown): Entry[] {
  return mapsIn(list).flatMap((task) => ("block" in task ? tasksIn(task.block) : [plainKeys(task)]));
}

const ONLY_LOOK = ["assert", "debug", "fail", "fetch", "meta", "pause", "ping", "setup", "stat", "wait_for"];
const ROLE_KEYWORDS = /^(role|name|vars|when|tags|become\w*|environment|remote_user|delegate_to|run_once)$/;

function roleIn(given: unknown): Play["roles"][number] {
  const entry = isMap(given) ? given : { role: given };
  const parameters = Object.entries(entry).filter(([key]) => !ROLE_KEYWORDS.test(key));
  const name = String(entry.role ?? entry.name).replace(/^(.*\/)?roles\//, "");
  return { name, variables: { ...mapIn(entry.vars), ...Object.fromEntries(parameters) } };
}

function playIn(entry: Entry, file: string): Play {
  const tasks = [entry.pre_tasks, entry.tasks, entry.post_tasks].flatMap(tasksIn);
  const roleOf = (task: Entry): unknown => mapIn(task.include_role ?? task.import_role).name;
  const included = tasks.filter(roleOf).map((task) => ({ role: roleOf(task), vars: task.vars }));
  return {
    file,
    hosts: textsIn(entry.hosts).join(","),
    remoteUser: entry.remote_user,
    variables: Object.assign({}, ...mapsIn([entry.vars].flat())) as Entry,
    variableFiles: textsIn(entry.vars_files),
    roles: [...[entry.roles ?? []].flat(), ...included].map(roleIn),
    hasTasks: tasks.some((task) => !roleOf(task) && !ONLY_LOOK.some((module) => module in task)),
  };
}

/** With the plays of the playbooks that it imports. One from a collection counts as a role that runs on all hosts. */
export function readPlays(file: string, importers: string[] = []): Play[] {
  if (importers.includes(file)) throw new Error(`${file} imports itself`);
  const document = naming(file, () => parseAnsibleYaml(readText(file)));
  return mapsIn(document)
    .map(plainKeys)
    .flatMap((entry) => {
      const [imported] = textsIn(entry.import_playbook ?? entry.include);
      if (!imported) return "hosts" in entry ? [playIn(entry, file)] : [];
      const path = join(dirname(file), imported);
      if (!existsSync(path)) return [playIn({ hosts: "all", vars: entry.vars, roles: [imported] }, file)];
      const plays = readPlays(path, [...importers, file]);
      return plays.map((play) => ({ ...play, variables: { ...play.variables, ...mapIn(entry.vars) } }));
    });
}

function installsK3s(file: string): boolean {
  try {
    const runsInstaller = readText(file).includes("get.k3s.io");
    return readPlays(file).some(({ roles }) => runsInstaller || roles.some(({ name }) => /k3s/i.test(name)));
  } catch {
    // Any YAML file may lie here, and most are not playbooks.
    return false;
  }
}

const OTHER_JOBS =
  /reset|nuke|uninstall|remove|destroy|delete|clean|teardown|upgrade|update|reboot|restart|backup|test/i;

/** The playbooks of a project that may have built the cluster. A usual name decides between several. */
export function playbooksIn(project: string): string[] {
  const found = [".", "playbooks", "playbook"]
    .map((name) => join(project, name))
    .filter(isFolder)
    .flatMap((folder) =>
      readdirSync(folder)
        .sort()
        .map((name) => join(folder, name)),
    )
    .filter((file) => /\.ya?ml$/.test(file) && !OTHER_JOBS.test(basename(file)) && installsK3s(file));
  const named = (name: RegExp): string[] => found.filter((file) => name.test(basename(file)));
  return [named(/^site\./), named(/install/)].find((files) => files.length > 0) ?? found;
}

/** The folder of a role that is kept in the project. */
export function roleFolder(play: Play, role: string): string | undefined {
  return ["roles", "../roles"].map((roles) => join(dirname(play.file), roles, role)).find(isFolder);
}
