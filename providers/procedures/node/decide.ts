// From what is wanted and what is observed to one action. Pure.
import type { Foreign } from "../../host/adoption/foreign";
import type { InstallInputs } from "../../host/k3s/settings";
import type { Observation } from "./observe";

export type Action =
  /** Take over a k3s that something else installed. */
  | { type: "adopt"; foreign: Foreign }
  /** Enter the cluster with no data. */
  | { type: "join" }
  /** Start a member whose k3s is down. */
  | { type: "start" }
  /** Drain, restart and wait, in turn with the other nodes. */
  | { type: "restart" }
  /** Change only what needs no restart, and finish what an interrupted run began. */
  | { type: "finish" };

export function decide(wanted: InstallInputs, observed: Observation, { restoring }: { restoring: boolean }): Action {
  const { foreign, data, joined, unit, stale } = observed;
  if (foreign) return { type: "adopt", foreign };

  const keepsData = wanted.datastore === "etcd" || wanted.datastore === "sqlite";
  const isMember = keepsData ? data !== undefined : joined && !restoring;
  if (!isMember) return { type: "join" };
  if (!unit.running || !joined) return { type: "start" };
  return { type: stale.length > 0 ? "restart" : "finish" };
}
