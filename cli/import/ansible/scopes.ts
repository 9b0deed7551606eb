// What a template sees on each host: its variables, Ansible's own, and placeholders for facts about the network.
import { dirname, resolve } from "node:path";
import { isMap } from "../../../config/values";
import { MAX_FILE_MIB } from "../../../config/yaml-file";
import type { Ciphertexts } from "./ciphertext";
import type { Host, Variable } from "./inventory";
import type { Scope } from "./jinja";
import { renderTemplate } from "./jinja";
import type { Project } from "./load";
import { addressOf, DEFAULT_INTERFACE, HOSTNAME, unknown, Verbatim } from "./values";

const FACT = unknown("depends on a fact of the machine");
const only =
  (entries: Record<string, unknown>): Scope =>
  (name) =>
    Object.hasOwn(entries, name) ? entries[name] : FACT;

function facts(name: string): unknown {
  if (name === "hostname" || name === "nodename") return HOSTNAME;
  if (name === "default_ipv4") return only({ interface: DEFAULT_INTERFACE, address: addressOf(DEFAULT_INTERFACE) });
  return only({ ipv4: only({ address: addressOf(name) }) });
}

/** Connection settings are not facts, and are undefined unless the inventory sets them. */
const CONNECTION = /^ansible_((host|port|user)$|ssh_|become|private_key|password)/;

const OF_A_RUN = ["environment", "inventory_file", "omit", "play_hosts", "role_name", "role_path"];

/** Variables that each repeat the one before them grow exponentially, as YAML aliases do. */
function render(template: string, scope: Scope): unknown {
  const value = renderTemplate(template, scope);
  const isTooLarge = value !== template && (JSON.stringify(value) ?? "").length > MAX_FILE_MIB * 2 ** 20;
  return isTooLarge ? unknown(`expands to more than the limit of ${MAX_FILE_MIB} MiB`) : value;
}

function expand(value: unknown, scope: Scope, ciphertexts: Ciphertexts): unknown {
  const inner = (item: unknown): unknown => expand(item, scope, ciphertexts);
  if (value instanceof Verbatim) return ciphertexts.open(value.text) ?? value.text;
  if (typeof value === "string") return ciphertexts.open(value) ?? render(value, scope);
  if (Array.isArray(value)) return value.map(inner);
  if (!isMap(value)) return value;
  // How `ansible-inventory` writes the two tags in JSON.
  if (typeof value.__ansible_vault === "string") return inner(value.__ansible_vault);
  if (typeof value.__ansible_unsafe === "string") return inner(new Verbatim(value.__ansible_unsafe));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]));
}

/** Gives each host's scope. `onRead` hears of every variable that is evaluated. */
export function scopesOf(
  { inventory, playbookFolder, ciphertexts }: Project,
  onRead: (variable: Variable) => void,
): (host: Host) => Scope {
  const scopes = new Map<Host, Scope>();
  const members = new Map([...inventory.groups.keys()].map((name) => [name, inventory.members(name)]));

  function builtIn(host: Host, name: string): unknown {
    if (name === "inventory_hostname") return host.name;
    if (name === "inventory_hostname_short") return host.name.split(".")[0];
    if (name === "inventory_dir") return resolve(dirname(host.file));
    if (name === "playbook_dir") return playbookFolder && resolve(playbookFolder);
    if (name === "group_names")
      return inventory
        .groupsOf(host)
        .map((group) => group.name)
        .sort();
    if (name === "groups") return (group: string) => members.get(group);
    if (name === "hostvars")
      return (other: string) => (inventory.hosts.has(other) ? scopeOf(inventory.hosts.get(other) ?? host) : undefined);
    if (name === "vars") return scopeOf(host);
    if (OF_A_RUN.includes(name)) return unknown(`uses ${name}, which only Ansible can evaluate`);
    if (name === "ansible_facts") return facts;
    return name.startsWith("ansible_") && !CONNECTION.test(name) ? facts(name.slice("ansible_".length)) : undefined;
  }

  function scopeOf(host: Host): Scope {
    const known = scopes.get(host);
    if (known) return known;
    const variables = inventory.variablesOf(host);
    const values = new Map<string, unknown>();
    const scope: Scope = (name) => {
      const variable = variables.get(name);
      if (!variable) return builtIn(host, name);
      if (!values.has(name)) {
        onRead(variable);
        values.set(name, unknown(`depends on ${name}, which refers to itself`));
        values.set(name, expand(variable.value, inTask, ciphertexts));
      }
      return values.get(name);
    };
    // A task knows its own connection's address even if no variable sets it. `hostvars` does not.
    const inTask: Scope = (name) =>
      name === "ansible_host" && !variables.has(name) ? (scope("ansible_ssh_host") ?? host.name) : scope(name);
    scopes.set(host, scope);
    return scope;
  }

  return scopeOf;
}
