// Ansible's model of an inventory: hosts in nested groups, and variables on both.
import { MAX_NODES } from "../../../config/parse";
import { expandHosts } from "./host-patterns";

export interface Variable {
  name: string;
  value: unknown;
  file: string;
}

export type Variables = Map<string, Variable>;

interface Holder {
  /** From the inventory file itself. */
  inline: Variables;
  /** From `group_vars` or `host_vars`. */
  fromVarsFiles: Variables;
}

export interface Host extends Holder {
  name: string;
  file: string;
}

export interface Group extends Holder {
  name: string;
  hosts: Set<string>;
  parents: Set<Group>;
  children: Set<Group>;
}

export function define(variables: Variables, values: Record<string, unknown>, file: string): void {
  for (const [name, value] of Object.entries(values)) variables.set(name, { name, value, file });
}

export class Inventory {
  readonly hosts = new Map<string, Host>();
  readonly groups = new Map<string, Group>();
  readonly all = this.group("all");

  group(name: string): Group {
    const group = this.groups.get(name) ?? {
      name,
      hosts: new Set(),
      parents: new Set(),
      children: new Set(),
      inline: new Map(),
      fromVarsFiles: new Map(),
    };
    this.groups.set(name, group);
    return group;
  }

  addChild(parent: Group, child: Group): void {
    if (withAncestors([parent]).has(child)) throw new Error(`the group ${child.name} contains itself`);
    parent.children.add(child);
    child.parents.add(parent);
  }

  addHosts(group: Group, pattern: string, values: Record<string, unknown>, file: string): void {
    const { names, port } = expandHosts(pattern);
    for (const name of names) {
      const host: Host = this.hosts.get(name) ?? { name, file, inline: new Map(), fromVarsFiles: new Map() };
      define(host.inline, { ...(port && !this.hosts.has(name) && { ansible_port: port }), ...values }, file);
      this.hosts.set(name, host);
      group.hosts.add(name);
    }
    if (this.hosts.size > MAX_NODES) throw new Error(`it has more hosts than the limit of ${MAX_NODES}`);
  }

  /** A group's own hosts, then those of its children. */
  members(name: string): string[] {
    if (name === "all") return [...this.hosts.keys()];
    const family = new Set([this.groups.get(name)]);
    for (const group of family) group?.children.forEach((child) => family.add(child));
    return [...new Set([...family].flatMap((group) => [...(group?.hosts ?? [])]))];
  }

  /** The groups of a host but `all`, weakest first: by depth, then priority, then name. */
  groupsOf(host: Host): Group[] {
    const direct = [...this.groups.values()].filter((group) => group.hosts.has(host.name));
    const priority = (group: Group): number => Number(group.inline.get("ansible_group_priority")?.value ?? 1);
    return [...withAncestors(direct)]
      .filter((group) => group !== this.all)
      .sort((a, b) => depth(a) - depth(b) || priority(a) - priority(b) || (a.name < b.name ? -1 : 1));
  }

  /** The variables that win on a host, by Ansible's precedence. */
  variablesOf(host: Host): Variables {
    const groups = [this.all, ...this.groupsOf(host)];
    const layers = [...groups.map((group) => group.inline), ...groups.map((group) => group.fromVarsFiles)];
    const variables = new Map([...layers, host.inline, host.fromVarsFiles].flatMap((layer) => [...layer]));
    variables.delete("ansible_group_priority");
    return variables;
  }
}

function withAncestors(groups: Group[]): Set<Group> {
  const found = new Set(groups);
  for (const group of found) group.parents.forEach((parent) => found.add(parent));
  return found;
}

function depth(group: Group): number {
  return group.name === "all" ? 0 : 1 + Math.max(0, ...[...group.parents].map(depth));
}

/** Something in the inventory that was not imported, or was changed. It never holds a value. */
export interface Note {
  file: string;
  name: string;
  why: string;
}
