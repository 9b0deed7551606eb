// Each run has one lock for each cluster, and takes it when it first disturbs a node.
import type { Peers } from "../peers";
import { isRestoring } from "../restore-request";
import type { ClusterRun } from "../run";
import { runOf } from "../run";
import type { Reach } from "./lock";
import { Lock } from "./lock";

const locks = new WeakMap<ClusterRun, Lock>();

/** `job` is what a refused run is told, and the first caller's counts. */
export function lockOf(peers: Peers, job = "pulumi up"): Lock {
  const run = runOf(peers);
  const lock = locks.get(run) ?? new Lock(job, peers.servers, () => runOf(peers) !== run);
  locks.set(run, lock);
  return lock;
}

/** A node that is used alone knows no other, and a restore replaces the datastore that has the lock. */
const needsNoLock = ({ alone, servers }: Peers): boolean => alone === true || isRestoring(servers);

export function withLock<T>(peers: Peers, reach: Reach, work: () => Promise<T>): Promise<T> {
  return needsNoLock(peers) ? work() : lockOf(peers).hold(reach, work);
}

/** For a repair, which must be possible while the API is down. Without one, it does not queue for the lock either. */
export async function withLockIfApiIsUp<T>(peers: Peers, reach: Reach, work: () => Promise<T>): Promise<T> {
  return !needsNoLock(peers) && (await reach()) ? withLock(peers, reach, work) : work();
}
