// Turns each host's settings into one stack file's: a value that all nodes share is written once.
import { isIP } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { isRole } from "../../config/flags";
import type { Path } from "../../config/problems";
import { formatPath } from "../../config/problems";
import type { Note } from "./ansible/inventory";
import type { Setting, Source } from "./translate/source";

/** Keys that an inventory can give to some hosts, and a stack file only to all. */
const FOR_EVERY_NODE = ["registries", "proxy", "dataDir"];

const FOR_GROUPS = ["ssh", "prep", "env", "config", "labels", "taints", "interface", "runtime"];

const idOf = ({ path }: { path: Path }): string => JSON.stringify(path);

/** The first value for each path. A later one that differs is noted. */
function firstValues(settings: Setting[], notes: Note[]): Setting[] {
  const firsts = new Map<string, Setting>();
  for (const setting of settings) {
    const first = firsts.get(idOf(setting)) ?? setting;
    firsts.set(idOf(setting), first);
    if (isDeepStrictEqual(first.value, setting.value)) continue;
    const why = `${formatPath(first.path)} can have only one value, and uses the one from ${first.from.name} in ${first.from.file}`;
    notes.push({ ...setting.from, why });
  }
  return [...firsts.values()];
}

function nodeKeys(sources: Source[], byNodeName: boolean): string[] {
  const taken = new Set<string>();
  return sources.map(({ host, nodeName }) => {
    const name = (byNodeName ? nodeName : undefined) ?? host.name;
    const spelled = isIP(name) ? `node-${name.replace(/[.:]+/g, "-")}` : name;
    const key =
      spelled
        .toLowerCase()
        .replace(/[^a-z0-9.-]+/g, "-")
        .slice(0, 63)
        .replace(/^[.-]+|[.-]+$/g, "") || "node";
    let free = key;
    for (let count = 2; taken.has(free); count++) free = `${key.slice(0, 58)}-${count}`;
    taken.add(free);
    return free;
  });
}

/** Moves the settings under `key` that are equal on all these nodes to the path `to`. */
function hoist(nodes: Map<string, Setting>[], key: string, ...to: string[]): Setting[] {
  const common = [...(nodes[0] ?? [])].filter(
    ([id, { path, value }]) => path[2] === key && nodes.every((node) => isDeepStrictEqual(node.get(id)?.value, value)),
  );
  for (const [id] of common) nodes.forEach((node) => node.delete(id));
  return common.map(([, setting]) => ({ ...setting, path: [...to, ...setting.path.slice(3)] }));
}

/** The name of each inventory group in the stack file, where roles and nodes have names too. */
function groupKeys(sources: Source[], taken: string[]): Map<string, string> {
  const keys = new Map<string, string>();
  const used = new Set(taken);
  for (const group of new Set(sources.flatMap((source) => source.groups))) {
    let key = group.replace(/[^\w.-]+/g, "-").replace(/^[_.-]+/, "") || "group";
    while (used.has(key) || isRole(key)) key += "-group";
    used.add(key);
    keys.set(group, key);
  }
  return keys;
}

/** Lists each node's groups, and gives a group the settings that all its nodes share. The largest chooses first. */
function assembleGroups(sources: Source[], keys: string[], nodes: Map<string, Setting>[]): [Setting[], Setting[]] {
  const names = groupKeys(sources, keys);
  const from = { file: sources[0]?.host.file ?? "", name: "the groups" };
  const groups = [...names]
    .map(([group, key]) => ({ key, members: nodes.filter((_, index) => sources[index]?.groups.includes(group)) }))
    .sort((a, b) => b.members.length - a.members.length);
  const memberships = sources.flatMap(({ groups }, index) =>
    groups.length > 0
      ? { path: ["nodes", keys[index] ?? "", "groups"], value: groups.map((group) => names.get(group)), from }
      : [],
  );
  const settings = groups.flatMap(({ key, members }) => {
    const hoisted = FOR_GROUPS.flatMap((name) => hoist(members, name, "groups", key, name));
    return hoisted.length > 0 ? hoisted : [{ path: ["groups", key], value: {}, from }];
  });
  return [settings, memberships];
}

function noteWidened(sources: Source[], shared: Setting[]): Note[] {
  const perHost = sources.map((source) => new Set(source.shared.map(idOf)));
  return shared
    .filter(
      (setting) => FOR_EVERY_NODE.includes(String(setting.path[0])) && !perHost.every((ids) => ids.has(idOf(setting))),
    )
    .map(({ from }) => ({ ...from, why: "was set for some nodes, and now applies to all" }));
}

export function assemble(sources: Source[]): { settings: Setting[]; notes: Note[] } {
  const notes: Note[] = [];
  const shared = firstValues(
    sources.flatMap((source) => source.shared),
    notes,
  );
  notes.push(...noteWidened(sources, shared));
  const from = { file: sources[0]?.host.file ?? "", name: "the hosts" };

  // Unless the inventory names every Node, k3s has named them after their machines.
  const allNamed = sources.every((source) => source.nodeName);
  if (!allNamed) shared.push({ path: ["nodeNames"], value: "hostname", from });
  const keys = nodeKeys(sources, allNamed);
  for (const [index, { host, nodeName }] of sources.entries()) {
    if (!nodeName || (allNamed && keys[index] === nodeName)) continue;
    const why = allNamed
      ? `its Node is now called ${keys[index]}`
      : "has a node name but other hosts do not, so all Nodes are named by hostname";
    notes.push({ file: host.file, name: host.name, why });
  }

  const nodes = sources.map((source, index) => {
    const own = source.own.map((setting) => ({ ...setting, path: ["nodes", keys[index] ?? "", ...setting.path] }));
    return new Map(firstValues(own, notes).map((setting) => [idOf({ path: setting.path.slice(2) }), setting]));
  });
  const withRole = (role: string): typeof nodes => nodes.filter((_, index) => sources[index]?.role === role);
  const hoisted = [
    ...hoist(nodes, "ssh", "ssh"),
    ...hoist(nodes, "prep", "prep"),
    ...hoist(nodes, "env", "env"),
    ...hoist(withRole("server"), "config", "serverConfig"),
    ...hoist(withRole("agent"), "config", "agentConfig"),
  ];

  const [groups, memberships] = assembleGroups(sources, keys, nodes);

  const isExternal = shared.some(({ path }) => path.join() === "datastore,endpoint");
  if (isExternal && !shared.some(({ path }) => path.join() === "datastore,type")) {
    shared.push({ path: ["datastore", "type"], value: "external", from });
  }
  if (withRole("server").length % 2 === 0 && !isExternal) {
    shared.push({ path: ["datastore", "allowEvenServers"], value: true, from });
    notes.push({
      ...from,
      why: "an even number of servers tolerates no more failures than one server fewer; add or remove a server",
      harmless: true,
    });
  }
  return {
    settings: [...shared, ...hoisted, ...groups, ...nodes.flatMap((node) => [...node.values()]), ...memberships],
    notes,
  };
}
