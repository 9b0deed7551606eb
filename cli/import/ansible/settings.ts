// ansible.cfg: where the inventory is, and the login for hosts that have none of their own.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { bool } from "../../../config/values";
import { readText } from "../../../config/yaml-file";
import { isFolder, naming } from "./files";
import type { Note, Variables } from "./inventory";
import { define } from "./inventory";

export interface Settings {
  file?: string;
  inventories: string[];
  mergesMaps: boolean;
  /** Under the names of the variables that would override them. */
  login: Variables;
  notes: Note[];
}

/** Python's dialect: `=` or `:` after a name, `;` before a comment, and a deeper line continues a value. */
function parseSettings(source: string): Map<string, string> {
  const values = new Map<string, string>();
  let [section, key, keyDepth] = ["", "", Infinity];
  for (const [index, whole] of source.split("\n").entries()) {
    const [line, depth] = [whole.replace(/^\s*#.*|(^|\s);.*/, "").trim(), whole.search(/\S/)];
    if (!line) continue;
    const [, heading, name, value = ""] = /^\[(.+)\]|^([^=:]+?)\s*[=:]\s*(.*)$/.exec(line) ?? [];
    if (depth > keyDepth) values.set(key, `${values.get(key)} ${line}`);
    else if (heading) [section, keyDepth] = [heading, Infinity];
    else if (name && section) {
      [key, keyDepth] = [`${section}.${name.toLowerCase()}`, depth];
      values.set(key, value.replace(/^(["'])([^"']*)\1$/, "$2"));
    } else throw new Error(`line ${index + 1} must be a [section], or name = value under one`);
  }
  return values;
}

/** Each setting's variable, and the environment variable that beats the file. */
const LOGIN = [
  ["defaults.remote_user", "ansible_user", "ANSIBLE_REMOTE_USER"],
  ["defaults.remote_port", "ansible_port", "ANSIBLE_REMOTE_PORT"],
  ["defaults.private_key_file", "ansible_private_key_file", "ANSIBLE_PRIVATE_KEY_FILE"],
  ["defaults.transport", "ansible_connection", "ANSIBLE_TRANSPORT"],
  ["ssh_connection.ssh_args", "ansible_ssh_args", "ANSIBLE_SSH_ARGS"],
  ["ssh_connection.ssh_common_args", "ansible_ssh_common_args", "ANSIBLE_SSH_COMMON_ARGS"],
  ["ssh_connection.ssh_extra_args", "ansible_ssh_extra_args", "ANSIBLE_SSH_EXTRA_ARGS"],
  ["privilege_escalation.become_method", "ansible_become_method", "ANSIBLE_BECOME_METHOD"],
] as const;

const SUDO_PASSWORD = "gives sudo a password; set the secret k3s:ssh.sudoPassword";
const SSH_PASSWORD = "gives SSH a password; set the secret k3s:ssh.password";
const PASSWORDS = {
  "defaults.ask_pass": SSH_PASSWORD,
  "defaults.connection_password_file": SSH_PASSWORD,
  "defaults.ask_sudo_pass": SUDO_PASSWORD,
  "defaults.become_password_file": SUDO_PASSWORD,
  "privilege_escalation.become_ask_pass": SUDO_PASSWORD,
};

/** Ansible's order, with `folders` in place of the current one, since Ansible is run from the project. */
export function findSettings(folders: string[]): string | undefined {
  const named = process.env.ANSIBLE_CONFIG;
  return [
    ...(named ? [isFolder(named) ? join(named, "ansible.cfg") : named] : []),
    ...folders.map((folder) => join(folder, "ansible.cfg")),
    join(homedir(), ".ansible.cfg"),
    "/etc/ansible/ansible.cfg",
  ].find((file) => existsSync(file));
}

export function readSettings(file: string | undefined): Settings {
  const values = file ? naming(file, () => parseSettings(readText(file))) : new Map<string, string>();
  const besideFile = (given: string): string => {
    const path = given.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, "~");
    return isAbsolute(path) || path.startsWith("~") ? path : join(dirname(file ?? "."), path);
  };

  const key = values.get("defaults.private_key_file");
  if (key)
    values.set(
      "defaults.private_key_file",
      besideFile(key).replace(/^[^~].*/, (path) => resolve(path)),
    );
  const login: Variables = new Map();
  for (const [setting, variable, environment] of LOGIN) {
    if (values.get(setting)) define(login, { [variable]: values.get(setting) }, file ?? "");
    if (process.env[environment]) define(login, { [variable]: process.env[environment] }, `$${environment}`);
  }

  const isSet = (setting: string): boolean => bool.safeParse(values.get(setting) || false).data ?? true;
  const inventories = (values.get("defaults.inventory") ?? values.get("defaults.hostfile"))?.split(",") ?? [];
  return {
    file,
    inventories: inventories
      .filter((path) => path.trim())
      .map((path) => besideFile(path.trim()).replace(/^~/, homedir())),
    mergesMaps: values.get("defaults.hash_behaviour") === "merge",
    login,
    notes: Object.entries(PASSWORDS)
      .filter(([setting]) => isSet(setting))
      .map(([setting, why]) => ({ file: file ?? "", name: setting.replace(/.*\./, ""), why })),
  };
}
