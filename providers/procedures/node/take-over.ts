// Moving a foreign k3s into our layout. Its data stays where it is, and its pods keep running.
import { httpsUrl } from "../../../config/addresses";
import { Failure, messageOf } from "../../common/report";
import type { Foreign } from "../../host/adoption/foreign";
import { moveAside, moveBack, replacedPaths } from "../../host/adoption/move-aside";
import { reconcile } from "../../host/changes";
import { declineHostFlags } from "../../host/k3s/host-flags";
import type { Join } from "../../host/k3s/state";
import { installOwner } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { ledgerOf } from "../../ledger/ledger";
import { writeJoin } from "../join-file";
import type { Peers } from "../peers";
import { disrupt } from "../rollout/disruption";
import { findApi } from "../rollout/servers";
import { Installation } from "./installation";
import { restart } from "./restart";

async function joinOf({ inputs }: Installation, peers: Peers): Promise<Join> {
  if (inputs.role === "server") return inputs.datastore === "etcd" ? { "cluster-init": true } : {};
  return { server: httpsUrl((await findApi(peers)).claim.addresses[0] ?? "", peers.apiPort) };
}

/** One node at a time, and no pod is moved. */
export const withoutDrain = (peers: Peers): Peers => ({
  ...peers,
  batch: 1,
  drain: { ...peers.drain, enabled: false },
});

/** `declared` are the paths of `prep.files`. */
export function takeOver(planned: Installation, cluster: Peers, foreign: Foreign, declared: string[]): Promise<void> {
  const { machine, inputs, release } = planned;
  const [peers, services] = [withoutDrain(cluster), servicesOf(machine.facts)];
  return disrupt({ machine, peers, role: inputs.role, why: `taking over ${foreign.unit}` }, async (expected) => {
    const declined = declineHostFlags(await ledgerOf(machine), foreign.flags);
    await reconcile(machine, installOwner(inputs.node, "adoption"), declined);
    const installation = await Installation.of(machine, inputs, release);
    const [join, paths] = await Promise.all([joinOf(installation, peers), replacedPaths(machine, foreign, declared)]);
    await machine.run("moving the old files aside", moveAside(services, foreign, paths), 300);
    try {
      await writeJoin(machine, inputs.node, join);
      await restart(installation, peers, expected);
    } catch (error) {
      await machine.run("putting the old files back", moveBack(services, foreign, paths), 300);
      throw new Failure(`${messageOf(error)}\nThe old unit and its files were put back and started.`);
    }
  });
}
