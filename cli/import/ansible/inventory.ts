// Ansible's model of an inventory: hosts in nested groups, and variables on both.
import { MAX_NODES } from "../../../config/parse";
import { isMap } from "../../../config/values";
import { expandHosts } from "./host-patterns";

export interface Variable {
  name: string;
  value: unknown;
  file: string;
  /** From a role's own files, which the user need not have looked at. */
  ofRole?: boolean;
}

export type Variables = Map<string, Variable>;

interface Holder {
  /** From the inventory file itself. */
  inline: Variables;
  /** From `group_vars` or `host_vars` beside the inventory. */
  besideInventory: Variables;
  /** From those beside the playbook. */
  besidePlaybook: Variables;
}

const noVariables = (): Holder => ({ inline: new Map(), besideInventory: new Map(), besidePlaybook: new Map() });

export interface Host extends Holder {
  name: string;
  file: string;
  /** From ansible.cfg and the roles' defaults, which lose to everything else. */
  defaults: Variables;
  /** From the plays that run on it, which beat everything else. */
  ofPlays: Variables;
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

  /** `mergesMaps` is ansible.cfg's `hash_behaviour = merge`. */
  constructor(private readonly mergesMaps = false) {}

  group(name: string): Group {
    const group = this.groups.get(name) ?? {
      name,
      hosts: new Set(),
      parents: new Set(),
      children: new Set(),
      ...noVariables(),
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
      const host: Host = this.hosts.get(name) ?? {
        name,
        file,
        ...noVariables(),
        defaults: new Map(),
        ofPlays: new Map(),
      };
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

  /** The hosts of a play's pattern, such as `a:b:!c` or `a[0]`. A pattern with wildcards or Jinja has no answer. */
  matching(pattern: string): string[] | undefined {
    const terms = pattern.split(/\s*[,:]\s*/).map((term) => /^([!&]?)([\w.-]+|\*)(?:\[(\d+)\])?$/.exec(term.trim()));
    if (terms.includes(null)) return undefined;
    const marked = (wanted: string): Set<string>[] =>
      terms.flatMap((term) => {
        const [, mark, name = "", index] = term ?? [];
        const hosts =
          this.hosts.has(name) && !this.groups.has(name) ? [name] : this.members(name === "*" ? "all" : name);
        return mark === wanted ? new Set(index ? hosts.slice(Number(index), Number(index) + 1) : hosts) : [];
      });
    const [added, required, excluded] = [marked(""), marked("&"), marked("!")];
    const hosts = added.length > 0 ? added.flatMap((set) => [...set]) : this.members("all");
    return [...new Set(hosts)].filter(
      (host) => required.every((set) => set.has(host)) && !excluded.some((set) => set.has(host)),
    );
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
    const groups = this.groupsOf(host);
    const ofFiles = (holders: Holder[]): Variables[] => [
      ...holders.map((holder) => holder.besideInventory),
      ...holders.map((holder) => holder.besidePlaybook),
    ];
    const layers = [
      host.defaults,
      ...[this.all, ...groups].map((group) => group.inline),
      ...ofFiles([this.all]),
      ...ofFiles(groups),
      host.inline,
      ...ofFiles([host]),
      host.ofPlays,
    ];
    const variables: Variables = new Map();
    for (const [name, variable] of layers.flatMap((layer) => [...layer])) {
      const earlier = this.mergesMaps && variables.get(name);
      variables.set(name, earlier ? { ...variable, value: mergeMaps(earlier.value, variable.value) } : variable);
    }
    variables.delete("ansible_group_priority");
    return variables;
  }
}

function mergeMaps(earlier: unknown, later: unknown): unknown {
  if (!isMap(earlier) || !isMap(later)) return later;
  const merged = Object.entries(later).map(([key, value]) => [key, mergeMaps(earlier[key], value)] as const);
  return { ...earlier, ...Object.fromEntries(merged) };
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
  /** The cluster, its nodes and their logins do not depend on it. Any other note makes the import fail. */
  harmless?: boolean;
}
