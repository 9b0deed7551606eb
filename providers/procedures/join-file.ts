// The drop-in that says how a node gets into its cluster.
import { reconcile } from "../host/changes";
import { joinFile } from "../host/k3s/files";
import type { Join } from "../host/k3s/state";
import { installOwner, joinMemo } from "../host/k3s/state";
import type { Machine } from "../ssh/machine";
import type { Target } from "../ssh/target";

export async function writeJoin(machine: Machine, node: Target, join: Join): Promise<void> {
  await reconcile(machine, installOwner(node, "join"), [joinMemo.set(join), ...joinFile(join)]);
}
