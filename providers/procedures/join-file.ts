// The drop-in that says how a node gets into its cluster.
import { reconcileAll } from "../host/changes";
import { joinFile } from "../host/k3s/files";
import type { Join } from "../host/k3s/state";
import { installOwner, joinMemo } from "../host/k3s/state";
import type { Wanted } from "../ledger/reconcile";
import type { Machine } from "../ssh/machine";
import type { Target } from "../ssh/target";

export function wantedJoin(node: Target, join: Join): Wanted {
  return { owner: installOwner(node, "join"), items: [joinMemo.set(join), ...joinFile(join)] };
}

export async function writeJoin(machine: Machine, node: Target, join: Join): Promise<void> {
  await reconcileAll(machine, [wantedJoin(node, join)]);
}
