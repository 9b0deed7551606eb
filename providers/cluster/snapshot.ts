import { BINARY } from "../k3s/layout";
import type { Standing } from "../k3s/standing";
import type { Machine } from "../remote/machine";
import { sh } from "../remote/shell";
import { Failure, indent, progress, withHeartbeat } from "../report";
import { awaitAllReady } from "./health";
import type { Peers } from "./peers";

/** Has a running server save an etcd snapshot, and gives the file's name. */
export async function saveEtcdSnapshot(
  machine: Machine,
  peers: Pick<Peers, "dataDir" | "apiPort">,
  name: string,
): Promise<string> {
  const step = "taking an etcd snapshot";
  const port = peers.apiPort === 6443 ? [] : [`--etcd-server=https://127.0.0.1:${peers.apiPort}`];
  const save = sh`${BINARY} etcd-snapshot save --name ${name} --data-dir ${peers.dataDir} ${port} 2>&1`;
  const { stdout } = await withHeartbeat(machine.name, () => step, machine.attempt(step, save, 600));
  // It can fail and still exit with 0.
  const file = /Snapshot (\S+) saved/.exec(stdout)?.[1];
  if (file) return file;
  throw new Failure(`${machine.name}: ${step} failed:\n${indent(stdout.trim())}\nMend that and run the command again.`);
}

/** Copies SQLite's files while k3s is frozen, which leaves them as a crash would: consistent. Gives the copy's name. */
export async function copySqlite(machine: Machine, dataDir: string, name: string): Promise<string> {
  const copy = `${name}-${machine.name}-${Math.round(Date.now() / 1000)}.tar`;
  const script = sh`cd ${dataDir}/server/db; umask 077; mkdir -p snapshots
pid=$(systemctl show -p MainPID --value k3s.service)
[ "$pid" = 0 ] || { trap 'kill -CONT "$pid"' EXIT; kill -STOP "$pid"; }
tar -cf snapshots/${copy} state.db*`;
  await machine.run("copying the SQLite database", script, 600);
  return copy;
}

async function checkAndTake(machine: Machine, peers: Peers, data: Standing["data"]): Promise<string | undefined> {
  await awaitAllReady(peers, machine);
  // An external datastore is its owner's to back up.
  if (!data) return undefined;
  const name = await (data === "etcd"
    ? saveEtcdSnapshot(machine, peers, "before-upgrade")
    : copySqlite(machine, peers.dataDir, "before-upgrade"));
  progress(machine.name, `saved the snapshot ${name}`);
  return name;
}

const taken = new Map<string, Promise<string | undefined>>();

/** Once in a run, on the first server to be upgraded: checks that all nodes are Ready, and gives a snapshot's name. */
export function readyForUpgrade(machine: Machine, peers: Peers, data: Standing["data"]): Promise<string | undefined> {
  const snapshot = taken.get(peers.cluster) ?? checkAndTake(machine, peers, data);
  taken.set(peers.cluster, snapshot);
  return snapshot;
}
