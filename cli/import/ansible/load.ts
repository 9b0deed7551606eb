// Finds an inventory's files where Ansible looks for them.
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { isMap } from "../../../config/values";
import { readText } from "../../../config/yaml-file";
import type { Note, Variables } from "./inventory";
import { readIniInventory } from "./ini-inventory";
import { define, Inventory } from "./inventory";
import { parseAnsibleYaml } from "./values";
import { readYamlInventory } from "./yaml-inventory";

const YAML_EXTENSIONS = [".yml", ".yaml", ".json"];
const NOT_INVENTORIES = ["group_vars", "host_vars", "vars_plugins", "credentials", "artifacts", "patches"];

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

function filesIn(folder: string, isWanted: (file: string) => boolean, skipped: string[] = []): string[] {
  return readdirSync(folder)
    .filter((name) => !/^\.|~$/.test(name) && !skipped.includes(name))
    .sort()
    .map((name) => join(folder, name))
    .flatMap((path) => (isFolder(path) ? filesIn(path, isWanted, skipped) : [path].filter(isWanted)));
}

const holdsHosts = (file: string): boolean => !/\.(bak|cfg|md|orig|pyc|retry|rst|swp|txt)$/i.test(file);
const holdsVariables = (file: string): boolean => ["", ...YAML_EXTENSIONS].includes(extname(file));

function variableFiles(stem: string): string[] {
  const found = ["", ...YAML_EXTENSIONS].map((extension) => stem + extension).find((path) => existsSync(path));
  if (!found) return [];
  return isFolder(found) ? filesIn(found, holdsVariables) : [found];
}

function isYaml(file: string, source: string): boolean {
  return (
    YAML_EXTENSIONS.includes(extname(file).toLowerCase()) || /^(?:[ \t]*(?:#.*)?\n)*(?:---|\{|\w+:\s)/.test(source)
  );
}

/** kubespray makes this group when it runs, and its sample keeps most variables there. */
function addKubesprayGroup(inventory: Inventory): void {
  if (inventory.groups.has("k8s_cluster")) return;
  for (const name of ["kube_control_plane", "kube_node"].filter((group) => inventory.groups.has(group))) {
    inventory.addChild(inventory.group("k8s_cluster"), inventory.group(name));
  }
}

export function loadInventory(path: string): { inventory: Inventory; notes: Note[] } {
  const inventory = new Inventory();
  const notes: Note[] = [];
  const opened = new Set<string>();

  function read(file: string, use: (source: string) => void): void {
    opened.add(file);
    try {
      const source = readText(file);
      if (!source.startsWith("$ANSIBLE_VAULT")) return use(source);
      notes.push({ file, name: "the whole file", why: "is encrypted with Ansible Vault; import a decrypted copy" });
    } catch (error) {
      throw new Error(`cannot read ${file}: ${(error as Error).message}`, { cause: error });
    }
  }

  function readVariables(stem: string, variables: Variables): void {
    for (const file of variableFiles(stem)) {
      read(file, (source) => {
        const values = parseAnsibleYaml(source) ?? {};
        if (!isMap(values)) throw new Error("it must be a map of variables");
        define(variables, values, file);
      });
    }
  }

  if (existsSync(join(path, "roles")))
    throw new Error(`${path} is the playbook's folder; give the path of its inventory file or folder`);
  for (const file of isFolder(path) ? filesIn(path, holdsHosts, NOT_INVENTORIES) : [path]) {
    read(file, (source) => {
      if (source.startsWith("#!"))
        throw new Error("it is a script; save its hosts with `ansible-inventory --list --yaml`");
      if (isYaml(file, source)) readYamlInventory(inventory, source, file);
      else notes.push(...readIniInventory(inventory, source, file));
    });
  }
  addKubesprayGroup(inventory);
  const folder = isFolder(path) ? path : dirname(path);
  for (const { name, fromVarsFiles } of inventory.groups.values())
    readVariables(join(folder, "group_vars", name), fromVarsFiles);
  for (const { name, fromVarsFiles } of inventory.hosts.values())
    readVariables(join(folder, "host_vars", name), fromVarsFiles);
  const present = ["group_vars", "host_vars"].map((name) => join(folder, name)).filter(isFolder);
  for (const file of present.flatMap((parent) => filesIn(parent, holdsHosts))) {
    if (!opened.has(file))
      notes.push({ file, name: "the whole file", why: "is not read, because it belongs to no group or host" });
  }
  return { inventory, notes };
}
