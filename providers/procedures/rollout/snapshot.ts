import { progress } from "../../common/report";
import { copySqlite, saveEtcdSnapshot } from "../../host/k3s/datastore";
import type { K3sState } from "../../host/k3s/state";
import type { Machine } from "../../ssh/machine";
import type { Peers } from "../peers";
import { runOf } from "../run";
import { awaitAllReady } from "./health";

async function checkAndTake(machine: Machine, peers: Peers, data: K3sState["data"]): Promise<string | undefined> {
  await awaitAllReady(peers, machine);
  // An external datastore is its owner's to back up.
  if (!data) return undefined;
  const name = await (data === "etcd"
    ? saveEtcdSnapshot(machine, peers, "before-upgrade")
    : copySqlite(machine, peers.dataDir, "before-upgrade"));
  progress(machine.name, `saved the snapshot ${name}`);
  return name;
}

/** Once in a run, on the first server to be upgraded: checks that all nodes are Ready, and gives a snapshot's name. */
export function readyForUpgrade(machine: Machine, peers: Peers, data: K3sState["data"]): Promise<string | undefined> {
  return (runOf(peers).upgradeSnapshot ??= checkAndTake(machine, peers, data));
}
