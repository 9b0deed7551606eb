// The validated configuration, with each node's settings merged over the cluster's.
import type { Flags } from "./flags";
import { mergeFlags } from "./flags";
import type { ClusterSettings } from "./schema";
import type { NodeEntry } from "./sections/node";
import { mergePrep } from "./sections/prep";
import { withMachines } from "./sections/proxmox-pools";
import type { SshConfig } from "./sections/ssh";
import { parseDestination } from "./sections/ssh";
import type { Later } from "./values";

export interface Login extends SshConfig {
  host: Later<string>;
}

export interface NodeConfig extends Omit<NodeEntry, "host" | "ssh" | "prep" | "version"> {
  name: string;
  ssh: Login;
  prep: ReturnType<typeof mergePrep>;
  version: string;
  /** The user's flags: those of the role, then the node's own. */
  flags: Flags;
}

export interface ClusterConfig extends Omit<ClusterSettings, "nodes"> {
  /** Sorted by name. */
  nodes: NodeConfig[];
}

/** Later layers win, and a user or port inside `destination` wins over them all. */
export function loginOf(destination: Later<string>, ...layers: SshConfig[]): Login {
  const merged = layers.reduce((below, layer) => {
    const { privateKey, privateKeyFile, ...keyless } = below;
    return { ...(layer.privateKey || layer.privateKeyFile ? keyless : below), ...layer };
  }, {});
  return { ...merged, host: destination, ...(typeof destination === "string" && parseDestination(destination)) };
}

export function resolveCluster(settings: ClusterSettings): ClusterConfig {
  const nodes = Object.entries(withMachines(settings)).map(([name, { host, ...entry }]): NodeConfig => ({
    ...entry,
    name,
    ssh: loginOf(host ?? "", settings.ssh, entry.ssh),
    prep: mergePrep(settings.prep, entry.prep),
    paused: entry.paused || entry.maintenance,
    version: entry.version ?? settings.version,
    flags: mergeFlags(entry.role === "server" ? settings.serverConfig : settings.agentConfig, entry.config),
  }));
  return { ...settings, nodes: nodes.sort((a, b) => (a.name < b.name ? -1 : 1)) };
}

export function serversOf(cluster: ClusterConfig): NodeConfig[] {
  return cluster.nodes.filter((node) => node.role === "server");
}

export function apiPortOf(cluster: ClusterConfig): number {
  const port = cluster.serverConfig["https-listen-port"];
  return typeof port === "number" ? port : 6443;
}
