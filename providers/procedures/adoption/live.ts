// What a foreign node really is, which counts for more than any file says.
import { parseDocument } from "yaml";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import type { Foreign } from "../../host/adoption/foreign";
import { findForeign } from "../../host/adoption/foreign";
import { storedToken } from "../../host/k3s/datastore";
import { flagValues } from "../../host/k3s/host-flags";
import { CONFIG_FILE } from "../../host/k3s/paths";
import { k3sStateOf, startedMemo } from "../../host/k3s/state";
import { askOwnNode } from "../../kubernetes/api";
import { HEADER } from "../../ledger/file";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

export interface LiveNode extends Foreign {
  version?: string;
  nodeName: string;
  /** Empty when neither the flags nor the API tell. */
  addresses: string[];
  /** Only on a server, as is `token`. */
  datastore?: string;
  token?: string;
}

/** What a stack file has to agree with. */
export type Settings = Pick<LiveNode, "role" | "flags" | "version" | "addresses" | "datastore" | "token">;

export async function findLiveNode(machine: Machine): Promise<LiveNode | undefined> {
  const foreign = await findForeign(machine);
  if (!foreign) return undefined;
  const { role, flags, dataDir, binary } = foreign;
  const ask = async (script: ReturnType<typeof sh>): Promise<string> =>
    (await machine.attempt("looking at k3s", script)).stdout.trim();
  const [said, id, { data }, token] = await Promise.all([
    ask(sh`${binary} --version`),
    flags["with-node-id"]?.[0] === "true" ? ask(sh`cat /etc/rancher/node/id`) : "",
    k3sStateOf(machine, role, dataDir),
    role === "server" ? storedToken(machine, dataDir) : undefined,
  ]);
  const nodeName = [flags["node-name"]?.[0] ?? machine.facts.hostname, id].filter(Boolean).join("-").toLowerCase();
  const registered = async (): Promise<string[]> =>
    (await askOwnNode(machine, nodeName, dataDir))?.status.addresses
      .filter(({ type }) => type === "InternalIP")
      .map(({ address }) => address) ?? [];
  const addresses = flags["node-ip"]?.flatMap((value) => value.split(",")) ?? (await registered());
  const datastore = role === "agent" ? undefined : data !== "etcd" && flags["datastore-endpoint"] ? "external" : data;
  return { ...foreign, version: /version (v\S+)/.exec(said)?.[1], nodeName, addresses, datastore, token };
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
  return live
    ? { ...planned, nodeName: live.nodeName, addresses: live.addresses.length > 0 ? live.addresses : planned.addresses }
    : planned;
}
