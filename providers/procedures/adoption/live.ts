// What a foreign node really is, which counts for more than any file says.
import { parseDocument } from "yaml";
import { familyOf } from "../../../config/addresses";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { registerSecret } from "../../common/report";
import type { FlagLists } from "../../host/adoption/flags";
import { itemsOf } from "../../host/adoption/flags";
import type { Foreign } from "../../host/adoption/foreign";
import { findForeign } from "../../host/adoption/foreign";
import { storedToken } from "../../host/k3s/datastore";
import { flagValues } from "../../host/k3s/host-flags";
import { CONFIG_FILE, NODE_DIRECTORY } from "../../host/k3s/paths";
import { k3sStateOf, startedMemo } from "../../host/k3s/state";
import { askOwnNode } from "../../kubernetes/api";
import type { KubeNode } from "../../kubernetes/objects";
import { HEADER } from "../../ledger/file";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";

export interface LiveNode extends Foreign {
  version?: string;
  nodeName: string;
  /** As its own kubelet sees it. Absent while the API is away. */
  node?: KubeNode;
  /** Empty when neither the flags nor the API tell. */
  addresses: string[];
  /** Only on a server, as is `token`. */
  datastore?: string;
  token?: string;
}

/** What a stack file has to agree with. */
export type Settings = Pick<LiveNode, "role" | "flags" | "version" | "addresses" | "datastore" | "token">;

/** The stack file has the agent token itself, and never a file with it. */
async function withAgentToken(machine: Machine, { "agent-token-file": file, ...flags }: FlagLists): Promise<FlagLists> {
  const token = file ? (await machine.ask("reading the agent token", sh`cat ${file}`)).trim() : undefined;
  registerSecret(token);
  return token ? { ...flags, "agent-token": [token] } : flags;
}

/** Adds to a unit's settings what only the machine and the API can tell. */
export async function examineUnit(machine: Machine, unit: Foreign): Promise<LiveNode> {
  const { role, dataDir, binary } = unit;
  const ask = async (script: Script): Promise<string> => (await machine.ask("looking at k3s", script)).trim();
  const [said, id, { data }, token, flags] = await Promise.all([
    ask(sh`${binary} --version`),
    unit.flags["with-node-id"]?.[0] === "true" ? ask(sh`cat ${NODE_DIRECTORY}/id`) : "",
    k3sStateOf(machine, role, dataDir),
    role === "server" ? storedToken(machine, dataDir) : undefined,
    withAgentToken(machine, unit.flags),
  ]);
  const nodeName = [flags["node-name"]?.[0] ?? machine.facts.hostname, id].filter(Boolean).join("-").toLowerCase();
  const node = await askOwnNode(machine, nodeName, dataDir, sh`${binary}`);
  const addresses = flags["node-ip"] ? itemsOf(flags["node-ip"]) : addressesOf(node, "InternalIP");
  const datastore = role === "agent" ? undefined : data !== "etcd" && flags["datastore-endpoint"] ? "external" : data;
  return { ...unit, flags, version: /version (v\S+)/.exec(said)?.[1], nodeName, node, addresses, datastore, token };
}

export async function findLiveNode(machine: Machine): Promise<LiveNode | undefined> {
  const foreign = await findForeign(machine);
  return foreign && examineUnit(machine, foreign);
}

export function addressesOf(node: KubeNode | undefined, wanted: "InternalIP" | "ExternalIP"): string[] {
  return node?.status.addresses.filter(({ type }) => type === wanted).map(({ address }) => address) ?? [];
}

/**
 * Its addresses in a cluster of these IP families. Without `node-ip`, k3s also publishes the host's address of a family
 * that the cluster does not use, and which may change at any time.
 */
export function clusterAddresses(
  { flags, addresses }: Pick<Settings, "flags" | "addresses">,
  like: string[],
): string[] {
  if (flags["node-ip"]) return addresses;
  return like.flatMap((other) => addresses.find((address) => familyOf(address) === familyOf(other)) ?? []);
}

/** What our own k3s on a machine was set up with, for a stack whose state was lost. */
export async function findOwnSettings(machine: Machine): Promise<Settings | undefined> {
  const role = startedMemo.read(await ledgerOf(machine))?.role;
  const text = role ? await machine.ask("reading the config file", sh`cat ${CONFIG_FILE}`) : "";
  const config = text.startsWith(HEADER) && flagValues.safeParse(parseDocument(text).toJS()).data;
  if (!role || !config) return undefined;
  const flags = Object.fromEntries(Object.entries(config).map(([flag, value]) => [flag, [value].flat().map(String)]));
  const { data } = await k3sStateOf(machine, role, flags["data-dir"]?.[0] ?? DEFAULT_DATA_DIRECTORY);
  // SQLite may still move to etcd.
  return { role, flags, addresses: [], datastore: data === "etcd" ? data : undefined };
}

/** An adopted node keeps the name and addresses that the cluster knows it by. */
export function asItIsKnown<T extends Pick<LiveNode, "nodeName" | "addresses">>(
  planned: T,
  live: LiveNode | undefined,
): T {
  if (!live) return planned;
  const addresses = clusterAddresses(live, planned.addresses);
  return { ...planned, nodeName: live.nodeName, addresses: addresses.length > 0 ? addresses : planned.addresses };
}
