// The stack file of a running cluster, from what was read on its nodes. Pure.
import { isDeepStrictEqual } from "node:util";
import { canonicalHost } from "../../../config/addresses";
import type { Role } from "../../../config/flags";
import { FLAG_TYPES, SECRET_FLAGS } from "../../../config/flags";
import { compareReleases } from "../../../config/version";
import type { FlagLists } from "../../../providers/host/adoption/flags";
import { effectiveFlags, itemsOf } from "../../../providers/host/adoption/flags";
import type { KubeNode } from "../../../providers/kubernetes/objects";
import { isServerNode, releaseOf } from "../../../providers/kubernetes/objects";
import { PLUMBING, spell } from "../../../providers/procedures/adoption/compare";
import { ownLabelsAndTaints, unappliedRegistration } from "../../../providers/procedures/adoption/labels";
import { addressesOf, clusterAddresses } from "../../../providers/procedures/adoption/live";
import type { ClusterReading, NodeReading } from "../../../providers/procedures/adoption/reading";
import type { Login } from "../../../providers/ssh/target";
import { clusterSettings, isSharedByServers } from "./cluster-settings";
import type { Draft, Tree } from "./factor";
import { factor } from "./factor";
import { each, flagSettings, items, machineSettings, usersFlags } from "./node-settings";

export interface FoundNode {
  node: KubeNode;
  /** How it was reached, or how it was first tried. */
  login: Login;
  reading?: NodeReading;
  /** Why it could not be read. */
  obstacle?: string;
}

export interface FoundCluster extends Pick<ClusterReading, "workloads"> {
  /** The Node of the server that the user named. */
  first: string;
  nodes: FoundNode[];
}

export interface Described {
  /** The stack's keys without their prefix, secrets included. */
  config: Tree;
  /** Where it does not describe the cluster as that is. */
  lost: string[];
  /** What is left as it is, and does no harm. */
  notes: string[];
}

/** The flags that k3s was last started with, as it publishes them on its Node, with its secrets masked. */
function publishedFlags({ metadata: { annotations } }: KubeNode, role: Role): FlagLists | undefined {
  const { "k3s.io/node-args": args, "k3s.io/node-env": env = "{}" } = annotations;
  if (!args) return undefined;
  const flags = effectiveFlags(role, JSON.parse(env) as Record<string, string>, [], JSON.parse(args) as string[]);
  return Object.fromEntries(Object.entries(flags).filter(([, values]) => !values.includes("********")));
}

/** The flags whose files have been edited since k3s was started. The next start would bring them into effect. */
function pendingFlags(node: KubeNode, { flags, role, own }: NodeReading): string[] {
  const running = publishedFlags(node, role);
  if (!running || own) return [];
  // A value that starts with a dash is published as a flag of its own, and an unquoted mode as another number.
  const isComparable = (flag: string): boolean =>
    Object.hasOwn(FLAG_TYPES, flag) &&
    ![...PLUMBING, ...SECRET_FLAGS, "agent-token-file", "write-kubeconfig-mode"].includes(flag) &&
    !flags[flag]?.some((value) => value.startsWith("-"));
  return [...new Set([...Object.keys(flags), ...Object.keys(running)])].filter(
    (flag) => isComparable(flag) && spell(flag, flags[flag]) !== spell(flag, running[flag]),
  );
}

function hindrances({ node, reading, obstacle }: FoundNode): string[] {
  if (!reading) return [`is paused, because it could not be read: ${obstacle}`];
  const { version, binary, role, hasUsualBinary } = reading;
  const [running, pending] = [releaseOf(node), pendingFlags(node, reading)];
  return [
    ...(running && version && running !== version
      ? [`runs ${running}, but its binary is ${version}; restart k3s there, and import again`]
      : []),
    ...(pending.length > 0
      ? [`its files have been edited since k3s started; the stack file has their ${pending.join(", ")}`]
      : []),
    ...(role === "server" && !hasUsualBinary
      ? [`its k3s is ${binary}; link it into /usr/local/bin or /opt/bin before \`up\``]
      : []),
  ];
}

/** By default a node's address is the one that SSH arrives at. */
function addressOf({ node, login, reading }: FoundNode, podRanges: string[]): string | string[] | undefined {
  const known: Pick<NodeReading, "flags" | "addresses"> = reading ?? { flags: {}, addresses: [] };
  const all = known.addresses.length > 0 ? known.addresses : addressesOf(node, "InternalIP");
  const addresses = clusterAddresses({ flags: {}, addresses: all }, podRanges);
  // One of another family cannot be written, and a node keeps the addresses that it is adopted with.
  const isWhole =
    addresses.length === podRanges.length && (!known.flags["node-ip"] || isDeepStrictEqual(addresses, all));
  if (!isWhole || reading?.own?.claim.interface || addresses.join() === canonicalHost(login.host)) return undefined;
  return addresses.length === 1 ? addresses[0] : addresses;
}

const releaseOn = ({ node, reading }: FoundNode): string | undefined => reading?.version ?? releaseOf(node);
const keyOf = ({ node, reading }: FoundNode): string => reading?.own?.claim.name ?? node.metadata.name;
const roleOf = ({ node, reading }: FoundNode): Role => reading?.role ?? (isServerNode(node) ? "server" : "agent");

function describeNode(found: FoundNode, first: NodeReading, newest?: string): Omit<Described, "config"> & Draft {
  const { node, reading } = found;
  const { host, hostKey, ...ssh } = found.login;
  const [name, role, version] = [keyOf(found), roleOf(found), releaseOn(found)];
  const flags = reading ? usersFlags(reading) : publishedFlags(node, role);
  const ofFlags = flagSettings(flags ?? {}, isSharedByServers);
  const ofMachine = reading && machineSettings(reading, first.flags["https-listen-port"]?.[0] ?? "6443");
  const { labels, taints } = ownLabelsAndTaints(node, flags ?? {});
  const entry = {
    host,
    role,
    address: addressOf(found, itemsOf(first.flags["cluster-cidr"] ?? ["10.42.0.0/16"])),
    interface: reading?.own?.claim.interface,
    version: version === newest ? undefined : version,
    paused: reading ? undefined : true,
  };
  const unapplied = unappliedRegistration(node, flags ?? {});
  const named = (text: string): string => `${name}: ${text}`;
  return {
    name,
    role,
    entry: Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== undefined)),
    settings: [
      ...each(["ssh"], ssh),
      ...each(["labels"], labels),
      ...items(["taints"], taints),
      ...ofFlags.settings,
      ...(ofMachine?.settings ?? []),
    ],
    unknown: [...(reading ? [] : ["prep", "env"]), ...(flags ? [] : ["config", "runtime"])],
    lost: [...hindrances(found), ...ofFlags.lost, ...(ofMachine?.lost ?? [])].map(named),
    notes: unapplied.map((item) => named(`its flags have ${item}, which is left out because its Node does not`)),
  };
}

const PACKAGED = /^(coredns|traefik|metrics-server|local-path-provisioner|svclb-.*)$/;
const MOST_LISTED = 6;

/** One line for each namespace. */
export function listWorkloads(workloads: FoundCluster["workloads"]): string[] {
  const others = workloads.filter(({ namespace, name }) => namespace !== "kube-system" || !PACKAGED.test(name));
  const lines = [...Map.groupBy(others, ({ namespace }) => namespace)].map(([namespace, own]) => {
    const more = own.length > MOST_LISTED ? ` and ${own.length - MOST_LISTED} more` : "";
    return `${namespace}: ${own
      .map(({ name }) => name)
      .slice(0, MOST_LISTED)
      .join(", ")}${more}`;
  });
  return lines.sort();
}

export function describeCluster(cluster: FoundCluster): Described {
  const nodes = cluster.nodes.toSorted(
    (a, b) => roleOf(b).localeCompare(roleOf(a)) || keyOf(a).localeCompare(keyOf(b), "en", { numeric: true }),
  );
  const readings = nodes.flatMap(({ reading }) => reading ?? []);
  const first = readings.find(({ nodeName }) => nodeName === cluster.first) as NodeReading;
  const releases = nodes.flatMap((node) => releaseOn(node) ?? []);
  const version = releases.sort(compareReleases).at(-1);
  const drafts = nodes.map((node) => describeNode(node, first, version));
  const whole = clusterSettings(first, readings, nodes.filter((node) => roleOf(node) === "server").length);

  const { serverConfig: ofServers, ...ofNodes } = factor(drafts);
  const serverConfig = { ...whole.serverConfig, ...(ofServers as Tree | undefined) };
  return {
    config: {
      version,
      adopt: true,
      ...whole.config,
      ...(Object.keys(serverConfig).length > 0 && { serverConfig }),
      ...ofNodes,
    },
    lost: [...drafts.flatMap(({ lost }) => lost), ...whole.lost],
    notes: [...whole.notes, ...drafts.flatMap(({ notes }) => notes)],
  };
}
