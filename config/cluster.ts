// The validated configuration, with each node's settings merged over those of its groups and the cluster.
import type { Flags, Role } from "./flags";
import { isRole } from "./flags";
import type { Layer } from "./layers";
import { mergeSettings, mergeSsh, remainingSettings } from "./layers";
import type { Path } from "./problems";
import type { ClusterSettings } from "./schema";
import type { NodeEntry, Settings } from "./sections/node";
import { withMachine, withPoolMembers } from "./sections/proxmox-pools";
import type { SshConfig } from "./sections/ssh";
import { parseDestination } from "./sections/ssh";
import type { Later } from "./values";

export interface Login extends SshConfig {
  host: Later<string>;
}

export interface NodeConfig extends Settings, Pick<NodeEntry, "address" | "proxmox"> {
  name: string;
  role: Role;
  /** The groups that it is in: that of its role, then those that it lists. */
  groups: string[];
  ssh: Login;
  version: string;
  /** The flags of its groups and its own. */
  config: Flags;
  /** All the user's flags: `serverConfig` or `agentConfig`, then `config`. */
  flags: Flags;
  /** What it was merged from, as written: the cluster's settings first and its own last. */
  layers: Layer[];
}

export interface ClusterConfig extends Omit<ClusterSettings, "nodes"> {
  /** Sorted by name. */
  nodes: NodeConfig[];
}

/** Later layers win, and a user or port inside `destination` wins over them all. */
export function loginOf(destination: Later<string>, ...layers: SshConfig[]): Login {
  const merged = layers.reduce(mergeSsh, {});
  return { ...merged, host: destination, ...(typeof destination === "string" && parseDestination(destination)) };
}

function clusterLayer(settings: ClusterSettings, role: Role): Layer {
  const { ssh, prep, env, reserved, hooks, preflight } = settings;
  return {
    path: [],
    settings: { ssh, prep, env, reserved, hooks, preflight, config: settings[`${role}Config`] },
    unset: [],
  };
}

function layerAt(path: Path, { role, unset, ...settings }: ClusterSettings["groups"][string]): Layer {
  return { path, role, settings, unset };
}

/** An unknown group has no layer, and is reported by `checkGroups`. */
function groupLayers({ groups }: Pick<ClusterSettings, "groups">, names: string[]): Layer[] {
  return names.flatMap((name) => {
    const group = Object.hasOwn(groups, name) && groups[name];
    return group ? layerAt(["groups", name], group) : [];
  });
}

function resolveNode(name: string, entry: NodeEntry, settings: ClusterSettings): NodeConfig {
  const { host, address, proxmox, groups: given, ...rest } = entry;
  const listed = [...new Set(given)];
  const chosen = [
    ...groupLayers(
      settings,
      listed.filter((group) => !isRole(group)),
    ),
    layerAt(proxmox?.pool ? ["proxmox", "pools", proxmox.pool] : ["nodes", name], rest),
  ];
  const role = chosen.findLast((layer) => layer.role)?.role ?? "agent";
  const layers = [clusterLayer(settings, role), ...groupLayers(settings, [role]), ...chosen];

  const [ofCluster = {}, ...others] = remainingSettings(layers);
  const { host: destination, ...own } = withMachine(
    name,
    { ...mergeSettings(...others), host, ...(proxmox && { proxmox }) },
    settings,
  );
  const merged = mergeSettings(ofCluster, own);
  return {
    ...merged,
    ...(address && { address }),
    name,
    role,
    groups: [...new Set([role, ...listed])],
    ssh: loginOf(destination ?? "", merged.ssh),
    paused: merged.paused || merged.maintenance,
    version: merged.version ?? settings.version,
    config: own.config,
    flags: merged.config,
    layers,
  };
}

export function resolveCluster(settings: ClusterSettings): ClusterConfig {
  const nodes = Object.entries(withPoolMembers(settings)).map(([name, entry]) => resolveNode(name, entry, settings));
  return { ...settings, nodes: nodes.sort((a, b) => (a.name < b.name ? -1 : 1)) };
}

/** Each layer once, also those of groups that have no nodes. */
export function allLayers(cluster: ClusterConfig): Layer[] {
  return [
    { path: [], settings: { prep: cluster.prep }, unset: [] },
    ...groupLayers(cluster, Object.keys(cluster.groups)),
    ...cluster.nodes.flatMap((node) => node.layers.slice(-1)),
  ];
}

export function serversOf(cluster: ClusterConfig): NodeConfig[] {
  return cluster.nodes.filter((node) => node.role === "server");
}

export function apiPortOf(cluster: ClusterConfig): number {
  const port = cluster.serverConfig["https-listen-port"];
  return typeof port === "number" ? port : 6443;
}
