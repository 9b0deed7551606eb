// What a template sees on each host: its variables, Ansible's own, and placeholders for facts about the network.
import { isMap } from "../../../config/values";
import { MAX_FILE_MIB } from "../../../config/yaml-file";
import type { Host, Inventory, Variable } from "./inventory";
import type { Scope } from "./jinja";
import { renderTemplate } from "./jinja";
import { addressOf, DEFAULT_INTERFACE, unknown, Verbatim } from "./values";

const FACT = unknown("depends on a fact of the machine");
const only =
  (entries: Record<string, unknown>): Scope =>
  (name) =>
    Object.hasOwn(entries, name) ? entries[name] : FACT;

const facts: Scope = (name) =>
  name === "default_ipv4"
    ? only({ interface: DEFAULT_INTERFACE, address: addressOf(DEFAULT_INTERFACE) })
    : only({ ipv4: only({ address: addressOf(name) }) });

/** Connection settings are not facts, and are undefined unless the inventory sets them. */
const CONNECTION = /^ansible_((host|port|user)$|ssh_|become|private_key|password)/;

/** Variables that each repeat the one before them grow exponentially, as YAML aliases do. */
function render(template: string, scope: Scope): unknown {
  const value = renderTemplate(template, scope);
  const isTooLarge = value !== template && (JSON.stringify(value) ?? "").length > MAX_FILE_MIB * 2 ** 20;
  return isTooLarge ? unknown(`expands to more than the limit of ${MAX_FILE_MIB} MiB`) : value;
}

function expand(value: unknown, scope: Scope): unknown {
  if (value instanceof Verbatim) return value.text;
  if (typeof value === "string") return render(value, scope);
  if (Array.isArray(value)) return value.map((item) => expand(item, scope));
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, scope)]));
}

/** Gives each host's scope. `onRead` hears of every variable that is evaluated. */
export function scopesOf(inventory: Inventory, onRead: (variable: Variable) => void): (host: Host) => Scope {
  const scopes = new Map<Host, Scope>();
  const members = new Map([...inventory.groups.keys()].map((name) => [name, inventory.members(name)]));

  function builtIn(host: Host, name: string): unknown {
    if (name === "inventory_hostname") return host.name;
    if (name === "inventory_hostname_short") return host.name.split(".")[0];
    if (name === "group_names")
      return inventory
        .groupsOf(host)
        .map((group) => group.name)
        .sort();
    if (name === "groups") return (group: string) => members.get(group);
    if (name === "hostvars")
      return (other: string) => (inventory.hosts.has(other) ? scopeOf(inventory.hosts.get(other) ?? host) : undefined);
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
        values.set(name, expand(variable.value, scope));
      }
      return values.get(name);
    };
    scopes.set(host, scope);
    return scope;
  }

  return scopeOf;
}
