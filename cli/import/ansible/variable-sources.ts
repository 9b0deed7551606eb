// The variables outside the inventory file: group_vars, host_vars, plays and roles.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Files } from "./files";
import { filesIn, isFolder, variableFiles } from "./files";
import type { Inventory, Variables } from "./inventory";
import { define } from "./inventory";
import type { Play } from "./playbook";
import { roleFolder } from "./playbook";

export const VARIABLE_FOLDERS = ["group_vars", "host_vars"];

export const variableFoldersIn = (folder: string): string[] =>
  VARIABLE_FOLDERS.map((name) => join(folder, name)).filter(isFolder);

export function readVariableFolders(
  inventory: Inventory,
  files: Files,
  folder: string,
  layer: "besideInventory" | "besidePlaybook",
): void {
  for (const [kind, holders] of [
    ["group_vars", inventory.groups],
    ["host_vars", inventory.hosts],
  ] as const) {
    for (const holder of isFolder(join(folder, kind)) ? holders.values() : []) {
      for (const file of variableFiles(join(folder, kind, holder.name)))
        define(holder[layer], files.variables(file), file);
    }
  }
  for (const file of variableFoldersIn(folder).flatMap((parent) => filesIn(parent))) {
    if (files.opened.has(file)) continue;
    const why = "belongs to no group or host, so Ansible does not read it either";
    files.notes.push({ file, name: "the whole file", why, harmless: true });
  }
}

/** A play's variables, in the two layers that lie below and above the inventory's. */
function variablesOfPlay(play: Play, files: Files): { defaults: Variables; ofPlays: Variables } {
  const defaults: Variables = new Map();
  const ofPlays: Variables = new Map();
  if (play.remoteUser) define(defaults, { ansible_user: play.remoteUser }, play.file);
  define(ofPlays, play.variables, play.file);

  for (const name of play.variableFiles) {
    const path = name.replace(/^\{\{\s*playbook_dir\s*\}\}\//, "");
    const file = ["vars", "."].map((folder) => resolve(dirname(play.file), folder, path)).find(existsSync);
    if (file) define(ofPlays, files.variables(file), file);
    else files.notes.push({ file: play.file, name: `vars_files ${name}`, why: "was not found" });
  }

  for (const role of play.roles) {
    const folder = roleFolder(play, role.name);
    for (const [part, layer] of folder ? Object.entries({ defaults, vars: ofPlays }) : []) {
      for (const file of variableFiles(join(folder ?? "", part, "main"))) {
        for (const [name, value] of Object.entries(files.variables(file)))
          layer.set(name, { name, value, file, ofRole: true });
      }
    }
    define(ofPlays, role.variables, play.file);
  }
  return { defaults, ofPlays };
}

export function readPlayVariables(inventory: Inventory, files: Files, play: Play): void {
  const names = inventory.matching(play.hosts);
  if (!names) {
    const why = "is a pattern that only Ansible can evaluate, so the play's variables are not read";
    return void files.notes.push({ file: play.file, name: "hosts", why });
  }
  const { defaults, ofPlays } = variablesOfPlay(play, files);
  for (const host of names.flatMap((name) => inventory.hosts.get(name) ?? [])) {
    host.defaults = new Map([...host.defaults, ...defaults]);
    host.ofPlays = new Map([...host.ofPlays, ...ofPlays]);
  }
}
