// Who may disturb the cluster when: one server at a time, agents in batches, and nobody after a failure.
import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import { Failure } from "../report";
import type { Peers } from "./peers";

const queues = new Map<string, LimitFunction>();
const failedNode = new Map<string, string>();

export async function haltOnFailure<T>({ cluster }: Peers, node: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!failedNode.has(cluster)) failedNode.set(cluster, node);
    throw error;
  }
}

/** Pulumi lets running steps finish after a failure, and one that waits for its turn counts as running. */
export function stopIfHalted({ cluster }: Peers, node: string): void {
  const failed = failedNode.get(cluster);
  if (failed) throw new Failure(`${node}: left as it was, because ${failed} failed first.`);
}

export function inTurn<T>(peers: Peers, role: "server" | "agent", node: string, work: () => Promise<T>): Promise<T> {
  const key = `${peers.cluster}/${role}`;
  const queue = queues.get(key) ?? pLimit(role === "server" ? 1 : peers.batch);
  queues.set(key, queue);
  return queue(() => {
    stopIfHalted(peers, node);
    return haltOnFailure(peers, node, work);
  });
}
