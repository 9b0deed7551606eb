// On an empty external database, k3s starts an empty cluster and reports it healthy. A typo in the URL is enough.
import * as z from "zod";
import { Failure } from "../../common/report";
import { reconcile } from "../../host/changes";
import { adoptedMemo } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { hasJoined, installOwner } from "../../host/k3s/state";
import { removeTrees } from "../../host/os/portable";
import { servicesOf } from "../../host/os/services";
import { Api } from "../../kubernetes/api";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import type { Machine } from "../../ssh/machine";
import { lines } from "../../ssh/shell";
import type { Peers } from "../peers";
import { reachServer } from "../rollout/servers";
import type { Installation } from "./installation";

/** Kept for good, since the URL is likely to be edited when no server runs. */
const uidMemo = memo("cluster-uid", z.string());

/** It stays the same in a copy of the database. */
function clusterUid(api: Api): Promise<string> {
  const get = ["get", "namespace", "kube-system", "--ignore-not-found", "--output=jsonpath={.metadata.uid}"];
  return api.kubectl("reading the cluster's UID", get);
}

/** A ledger counts for more than an API, which a run that was cut off may have left on the wrong database. */
async function knownUid(machine: Machine, { servers }: Peers): Promise<string | undefined> {
  const own = uidMemo.read(await ledgerOf(machine));
  if (own) return own;
  const reached = (await Promise.all(servers.map(reachServer))).filter((api) => api !== undefined);
  for (const api of reached) {
    const recorded = uidMemo.read(await ledgerOf(api.machine));
    if (recorded) return recorded;
  }
  for (const api of reached) {
    const isWitness = api.machine.name !== machine.name || (await hasJoined(machine));
    if (isWitness && !(await api.obstacle())) return clusterUid(api);
  }
  return undefined;
}

/** A new server has made certificates for the empty cluster, and k3s would refuse the right database because of them. */
async function abandonIfNew({ machine, dataDir }: Installation): Promise<void> {
  if ((await hasJoined(machine)) || adoptedMemo.read(await ledgerOf(machine))) return;
  const stop = servicesOf(machine.facts).stop(serviceOf("server"), { disable: true });
  await machine.run("stopping k3s", lines(stop, removeTrees([`${dataDir}/server/tls`, `${dataDir}/server/cred`])), 300);
}

/** Runs `start`, and fails if that leaves a server in another cluster than the one that ran before. */
export async function inSameCluster<T>(installation: Installation, peers: Peers, start: () => Promise<T>): Promise<T> {
  const { machine, inputs, claim } = installation;
  if (inputs.datastore !== "external") return start();
  const record = (uid: string): Promise<unknown> =>
    reconcile(machine, installOwner(inputs.node, "cluster-uid"), [uidMemo.set(uid)]);

  const expected = await knownUid(machine, peers);
  if (expected) await record(expected);
  const started = await start();
  const found = await clusterUid(new Api(machine, claim));
  if (expected && found !== expected) {
    await abandonIfNew(installation);
    throw new Failure(
      `${machine.name}: the database in k3s:datastore.endpoint does not hold this cluster. ` +
        "Correct the URL. To move to another database, copy the data there first. " +
        "If the data is lost, start over with `pulumi destroy` and `pulumi up`.",
    );
  }
  if (found && !expected) await record(found);
  return started;
}
