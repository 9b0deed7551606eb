// Finds an Ansible project's files from the path of its inventory, and reads them as Ansible would.
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, extname, join, resolve } from "node:path";
import type { DecryptOptions } from "./ciphertext";
import { Ciphertexts } from "./ciphertext";
import { Files, filesIn, isFolder, naming, YAML_EXTENSIONS } from "./files";
import { readIniInventory } from "./ini-inventory";
import type { Note } from "./inventory";
import { Inventory } from "./inventory";
import type { Play } from "./playbook";
import { playbooksIn, readPlays } from "./playbook";
import { findSettings, readSettings } from "./settings";
import { readPlayVariables, readVariableFolders, VARIABLE_FOLDERS, variableFoldersIn } from "./variable-sources";
import { readYamlInventory } from "./yaml-inventory";

export interface LoadOptions extends DecryptOptions {
  playbook?: string;
}

export interface Project {
  inventory: Inventory;
  plays: Play[];
  playbookFolder?: string;
  /** Where a relative path may start, the likeliest first. */
  folders: string[];
  ciphertexts: Ciphertexts;
  notes: Note[];
}

const NOT_INVENTORIES = [...VARIABLE_FOLDERS, "vars_plugins", "credentials", "artifacts", "patches"];
const MAX_LEVELS_UP = 3;

const folderOf = (path: string): string => (isFolder(path) ? path : dirname(path));

/** `folder`, and the folders above it that can belong to the same project. */
function projectFolders(folder: string): string[] {
  const folders = [folder];
  for (let last = folder; folders.length <= MAX_LEVELS_UP && !existsSync(join(last, ".git"));) {
    last = join(last, "..");
    const isShared = !isFolder(last) || (statSync(last).mode & 0o1000) !== 0;
    if (isShared || [homedir(), "/"].includes(resolve(last))) break;
    folders.push(last);
  }
  return folders;
}

function inventoryFiles(path: string): string[] {
  if (!isFolder(path)) return [path];
  if (isFolder(join(path, "roles")))
    throw new Error(`${path} is the playbook's folder; give the path of its inventory file or folder`);
  const files = filesIn(path, NOT_INVENTORIES).filter((file) => !/\.(cfg|md|pyc|rst|txt)$/i.test(file));
  const nested = [...new Set(files.map(dirname))].filter(
    (folder) => resolve(folder) !== resolve(path) && variableFoldersIn(folder).length > 0,
  );
  if (nested.length > 0) throw new Error(`${path} holds separate inventories; give one of: ${nested.join(", ")}`);
  return files;
}

function isYaml(file: string, source: string): boolean {
  return (
    YAML_EXTENSIONS.includes(extname(file).toLowerCase()) || /^(?:[ \t]*(?:#.*)?\n)*(?:---|\{|[\w-]+:\s)/.test(source)
  );
}

function readInventoryFile(inventory: Inventory, files: Files, file: string, isInFolder: boolean): void {
  const source = files.text(file);
  if (source.startsWith("#!")) throw new Error("it is a script; save its hosts with `ansible-inventory --list --yaml`");
  if (!isYaml(file, source)) return void files.notes.push(...readIniInventory(inventory, source, file));
  const document = files.yaml(file, source);
  const isPlaybook = Array.isArray(document);
  if (!(isPlaybook && isInFolder)) readYamlInventory(inventory, document, file);
}

/** kubespray makes these groups when it runs, and its sample keeps most variables there. */
function addKubesprayGroups(inventory: Inventory): void {
  const made = {
    kube_control_plane: ["kube-master"],
    kube_node: ["kube-node"],
    k8s_cluster: ["kube_control_plane", "kube_node"],
  };
  for (const [parent, children] of Object.entries(made)) {
    for (const child of children.filter((name) => inventory.members(name).length > 0)) {
      const isIncluded = inventory.members(child).every((host) => inventory.members(parent).includes(host));
      if (!isIncluded) inventory.addChild(inventory.group(parent), inventory.group(child));
    }
  }
}

/** An INI inventory's values are known only once it is parsed. */
function rememberDecrypted(inventory: Inventory, files: Files, ciphertexts: Ciphertexts): void {
  const variables = [...inventory.groups.values(), ...inventory.hosts.values()].flatMap(({ inline }) => [
    ...inline.values(),
  ]);
  ciphertexts.remember(variables.filter(({ file }) => files.wasDecrypted(file)).map(({ value }) => value));
}

function findPlaybook(folders: string[], notes: Note[]): string | undefined {
  const [file, ...others] = folders.map(playbooksIn).find((found) => found.length > 0) ?? [];
  if (file && others.length > 0) {
    const why = `was read, but the cluster may come from ${others.join(" or ")}; choose with --playbook`;
    notes.push({ file, name: "the playbook", why });
  }
  return file;
}

export function loadInventory(path: string, options: LoadOptions = {}): Project {
  if (!existsSync(path)) throw new Error(`cannot read ${path}: it does not exist`);
  const around = projectFolders(folderOf(path));
  const settings = readSettings(
    findSettings([...around, ...(options.playbook ? projectFolders(dirname(options.playbook)) : [])]),
  );
  const isProject =
    settings.inventories.length > 0 &&
    [path, join(path, "ansible.cfg")].some((file) => resolve(file) === resolve(settings.file ?? ""));
  const sources = isProject ? settings.inventories : [path];

  const ciphertexts = new Ciphertexts(options, settings.file);
  const files = new Files(ciphertexts);
  const inventory = new Inventory(settings.mergesMaps);
  for (const source of sources) {
    for (const file of inventoryFiles(source))
      naming(file, () => readInventoryFile(inventory, files, file, file !== source));
  }
  addKubesprayGroups(inventory);
  for (const host of inventory.hosts.values()) host.defaults = settings.login;
  rememberDecrypted(inventory, files, ciphertexts);

  const inventoryFolders = [...new Set(sources.map(folderOf))];
  const folders = [...new Set([...inventoryFolders.flatMap(projectFolders), ...around])];
  const playbook = options.playbook ?? findPlaybook(folders, files.notes);
  const plays = playbook ? readPlays(playbook) : [];
  if (playbook && plays.length === 0) throw new Error(`${playbook} is not a playbook`);

  const isInventoryFolder = (folder: string): boolean =>
    inventoryFolders.some((other) => resolve(other) === resolve(folder));
  const withVariables = folders.filter((folder) => !isInventoryFolder(folder) && variableFoldersIn(folder).length > 0);
  const playbookFolder = playbook ? dirname(playbook) : withVariables[0];
  for (const folder of inventoryFolders) readVariableFolders(inventory, files, folder, "besideInventory");
  if (playbookFolder && !isInventoryFolder(playbookFolder))
    readVariableFolders(inventory, files, playbookFolder, "besidePlaybook");
  for (const file of withVariables
    .filter((folder) => resolve(folder) !== resolve(playbookFolder ?? ""))
    .flatMap(variableFoldersIn)) {
    files.notes.push({
      file,
      name: "the whole folder",
      why: "is beside neither the inventory nor the playbook, and is not read; check --playbook",
    });
  }
  for (const play of plays) readPlayVariables(inventory, files, play);

  return {
    inventory,
    plays,
    playbookFolder,
    folders: [...new Set([...(playbookFolder ? [playbookFolder] : []), ...folders.toReversed()])],
    ciphertexts,
    notes: [...settings.notes, ...files.notes],
  };
}
