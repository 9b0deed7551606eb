// What k3s keeps on a machine's disk.
import { hash, randomBytes } from "node:crypto";
import type { Host } from "../host/host";
import { Datastore } from "./datastore";
import type { Network } from "./network";

export const DEFAULT_DATA_DIRECTORY = "/var/lib/rancher/k3s";
export const ADMIN_KUBECONFIG = "/etc/rancher/k3s/k3s.yaml";

/** Holds the key of the etcd cluster, whose data the members share. */
export const walOf = (dataDir: string): string => `${dataDir}/server/db/etcd/member/wal/0.wal`;
export const stateDbOf = (dataDir: string): string => `${dataDir}/server/db/state.db`;

export const randomHex = (length: number): string => randomBytes(length / 2).toString("hex");

/** What a file holds, after writing `fresh` into it if there is none. */
export function remember({ files }: Host, path: string, fresh: string): string {
  if (!files.readIfThere(path)) files.put(path, `${fresh}\n`, 0o600);
  return files.read(path).trim();
}

export function datastoreOnDisk(host: Host, dataDir: string, network: Network): Datastore | undefined {
  const key = host.files.readIfThere(walOf(dataDir));
  if (key !== undefined) return network.datastores.get(key);
  const bytes = host.files.readIfThere(stateDbOf(dataDir)) ?? "";
  const saved = Datastore.load(bytes);
  const inUse = saved && network.datastores.get(saved.key);
  return inUse?.save() === bytes ? inUse : saved;
}

/** The password in a token of either form. */
export const passwordOf = (token: string): string => token.trim().replace(/^K10[0-9a-f]*::[^:]*:/, "");

export function writeToken({ files }: Host, dataDir: string, { identity, token }: Datastore): void {
  const path = `${dataDir}/server/token`;
  files.put(path, `K10${hash("sha256", identity)}::server:${token}\n`, 0o600);
  files.link(path, `${dataDir}/server/node-token`);
}

/** Every use of the binary but `--version` unpacks it. */
export function unpack({ files }: Host, dataDir: string, version: string): void {
  const folder = `${dataDir}/data/${hash("sha256", version)}`;
  files.makeDirectories(`${folder}/bin`);
  files.link(folder, `${dataDir}/data/current`);
}
