// On an empty external database, k3s starts an empty cluster and reports it healthy. A typo in the URL is enough.
import * as z from "zod";
import { Failure } from "../../common/report";
import { reconcile, undoChanges } from "../../host/changes";
import { hasJoined, installOwner } from "../../host/k3s/state";
import { Api } from "../../kubernetes/api";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import type { Machine } from "../../ssh/machine";
import type { Peers } from "../peers";
import { readyServer } from "../rollout/servers";
import type { Installation } from "./installation";

/** Kept until the check has passed, since a run that is cut off may leave the only server on the wrong database. */
const expectedMemo = memo("cluster-uid", z.string());

/** It stays the same in a copy of the database. */
function clusterUid(api: Api): Promise<string> {
  const get = ["get", "namespace", "kube-system", "--ignore-not-found", "--output=jsonpath={.metadata.uid}"];
  return api.kubectl("reading the cluster's UID", get);
}

async function runningUid(machine: Machine, peers: Peers): Promise<string | undefined> {
  const other = await readyServer(peers, machine.name);
  const witness = other ?? ((await hasJoined(machine)) ? await readyServer(peers) : undefined);
  return witness && clusterUid(witness);
}

/** Runs `start`, and fails if that leaves a server in another cluster than the one that ran before. */
export async function inSameCluster<T>(
  { machine, inputs, claim }: Installation,
  peers: Peers,
  start: () => Promise<T>,
): Promise<T> {
  if (inputs.datastore !== "external") return start();
  const expected = expectedMemo.read(await ledgerOf(machine)) ?? (await runningUid(machine, peers));
  if (!expected) return start();

  const owner = installOwner(inputs.node, "cluster-uid");
  await reconcile(machine, owner, [expectedMemo.set(expected)]);
  const started = await start();
  if ((await clusterUid(new Api(machine, claim))) !== expected)
    throw new Failure(
      `${machine.name}: the database in k3s:datastore.endpoint does not hold this cluster. ` +
        "Correct the URL. To move to another database, copy the data there first.",
    );
  await undoChanges(machine, owner);
  return started;
}
