// What a foreign node really is, which counts for more than any file says.
import type { Foreign } from "../../host/adoption/foreign";
import { findForeign } from "../../host/adoption/foreign";
import { storedToken } from "../../host/k3s/datastore";
import { k3sStateOf } from "../../host/k3s/state";
import { askOwnNode } from "../../kubernetes/api";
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

/** An adopted node keeps the name and addresses that the cluster knows it by. */
export function asItIsKnown<T extends Pick<LiveNode, "nodeName" | "addresses">>(
  planned: T,
  live: LiveNode | undefined,
): T {
  return live
    ? { ...planned, nodeName: live.nodeName, addresses: live.addresses.length > 0 ? live.addresses : planned.addresses }
    : planned;
}
