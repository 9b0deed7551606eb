// Writes a setting once where nodes share it: for the cluster, for a role or for a group.
import type { Role } from "../../../config/flags";

export type Tree = Record<string, unknown>;

export interface Setting {
  /** Below a node. */
  path: string[];
  value: unknown;
  /** One item of a list that adds up across the cluster, groups and the node. */
  isItem?: boolean;
}

export interface Draft {
  name: string;
  role: Role;
  /** What only ever stands on the node itself, such as `host`. */
  entry: Tree;
  settings: Setting[];
  /** The keys that could not be read from it. It takes whatever the others share. */
  unknown: string[];
}

const OF_THE_CLUSTER = ["ssh", "prep", "env", "runtime"];

/** A second node of the role must not inherit these. */
const OF_ONE_MACHINE = /^(node-external-ip|node-(in|ex)ternal-dns|advertise-address|(apiserver-)?bind-address)$/;

const idOf = ({ path, value }: Setting): string => JSON.stringify([path, value]);

export function treeOf(settings: Setting[]): Tree {
  const root: Tree = {};
  for (const { path, value, isItem } of settings) {
    const child = (tree: Tree, key: string): Tree => (Object.hasOwn(tree, key) ? tree[key] : (tree[key] = {})) as Tree;
    const parent = path.slice(0, -1).reduce(child, root);
    const key = path.at(-1) ?? "";
    parent[key] = isItem ? [...((parent[key] as unknown[] | undefined) ?? []), value] : value;
  }
  return root;
}

const has = ({ settings }: Draft, setting: Setting): boolean => settings.some((own) => idOf(own) === idOf(setting));

const distinctIn = (drafts: Draft[]): Setting[] => [
  ...new Map(drafts.flatMap(({ settings }) => settings.map((setting) => [idOf(setting), setting] as const))).values(),
];

function takeFrom(drafts: Draft[], taken: Setting[]): Setting[] {
  const ids = new Set(taken.map(idOf));
  for (const draft of drafts) draft.settings = draft.settings.filter((setting) => !ids.has(idOf(setting)));
  return taken;
}

/** Takes away, and gives, the settings that all of these nodes have. */
function takeShared(drafts: Draft[], mayMove: (path: string[]) => boolean): Setting[] {
  const isShared = (setting: Setting): boolean =>
    drafts.every((draft) => draft.unknown.includes(setting.path[0] ?? "") || has(draft, setting));
  return takeFrom(
    drafts,
    distinctIn(drafts).filter((setting) => mayMove(setting.path) && isShared(setting)),
  );
}

/** After what its nodes have in common: a label, a taint, or the start of their names. */
function groupName(members: Draft[], settings: Setting[], taken: string[]): string {
  const label = settings.find(({ path }) => path[0] === "labels");
  const taint = settings.find(({ path }) => path[0] === "taints")?.value;
  const stems = new Set(members.map(({ name }) => name.replace(/[-.]?\d+(\..*)?$/, "")));
  const candidates = [
    label && !/^(true|false|yes|)$/.test(String(label.value)) ? label.value : label?.path[1]?.split("/").at(-1),
    typeof taint === "string" ? /([^/=:]+)[=:]/.exec(taint)?.[1] : undefined,
    stems.size === 1 ? [...stems][0] : undefined,
  ];
  const usable = candidates
    .map((name) => (typeof name === "string" ? name.toLowerCase() : ""))
    .find((name) => /^[a-z]([-a-z0-9]*[a-z0-9])?$/.test(name) && !taken.includes(name));
  if (usable) return usable;
  let number = 1;
  while (taken.includes(`group${number}`)) number++;
  return `group${number}`;
}

/** Two nodes that share one setting are shorter without a group. */
function takeGroups(drafts: Draft[]): { name: string; members: Draft[]; settings: Setting[] }[] {
  const holdersOf = (setting: Setting): Draft[] => drafts.filter((draft) => has(draft, setting));
  const byHolders = Map.groupBy(distinctIn(drafts), (setting) =>
    holdersOf(setting)
      .map(({ name }) => name)
      .join(),
  );
  const taken = ["server", "agent", "all", "master", "worker", "node", ...drafts.map(({ name }) => name)];
  return [...byHolders.values()].flatMap((settings) => {
    const members = holdersOf(settings[0] as Setting);
    if (members.length < 2 || members.length * settings.length < 3) return [];
    const name = groupName(members, settings, taken);
    taken.push(name);
    return { name, members, settings: takeFrom(members, settings) };
  });
}

/** The stack file's keys for these nodes. */
export function factor(given: Draft[]): Tree {
  const drafts = given.map((draft) => ({ ...draft }));
  const below = (start: string[], settings: Setting[], skipped = 0): Setting[] =>
    settings.map((setting) => ({ ...setting, path: [...start, ...setting.path.slice(skipped)] }));

  const ofCluster = takeShared(drafts, ([key = ""]) => OF_THE_CLUSTER.includes(key));
  const ofRoles = (["server", "agent"] as const).flatMap((role) => {
    const members = drafts.filter((draft) => draft.role === role);
    const flags = takeShared(members, ([key, flag = ""]) => key === "config" && !OF_ONE_MACHINE.test(flag));
    const others = members.length > 1 ? takeShared(members, ([key]) => key !== "config") : [];
    return [...below([`${role}Config`], flags, 1), ...below(["groups", role], others)];
  });
  const groups = takeGroups(drafts);
  const nodes = drafts.map((draft) => {
    const names = groups.filter(({ members }) => members.includes(draft)).map(({ name }) => name);
    return [draft.name, { ...draft.entry, ...(names.length > 0 && { groups: names }), ...treeOf(draft.settings) }];
  });
  const { groups: named, ...shared } = treeOf([
    ...ofCluster,
    ...ofRoles,
    ...groups.flatMap(({ name, settings }) => below(["groups", name], settings)),
  ]);
  return { ...shared, ...(named ? { groups: named } : {}), nodes: Object.fromEntries(nodes) };
}
