// Moving a foreign k3s into our layout. Its data stays where it is, and its pods keep running.
import { httpsUrl } from "../../../config/addresses";
import { Failure, messageOf } from "../../common/report";
import type { Foreign } from "../../host/adoption/foreign";
import { moveAside, moveBack } from "../../host/adoption/move-aside";
import type { Join } from "../../host/k3s/state";
import { writeJoin } from "../join-file";
import type { Peers } from "../peers";
import { disrupt } from "../rollout/disruption";
import { findApi } from "../rollout/servers";
import type { Installation } from "./installation";
import { restart } from "./restart";

async function joinOf({ inputs }: Installation, peers: Peers): Promise<Join> {
  if (inputs.role === "server") return inputs.datastore === "etcd" ? { "cluster-init": true } : {};
  return { server: httpsUrl((await findApi(peers)).claim.addresses[0] ?? "", peers.apiPort) };
}

export function takeOver(installation: Installation, cluster: Peers, foreign: Foreign): Promise<void> {
  const { machine, inputs } = installation;
  const peers = { ...cluster, batch: 1, drain: { ...cluster.drain, enabled: false } };
  return disrupt({ machine, peers, role: inputs.role, why: `taking over ${foreign.unit}` }, async (expected) => {
    const join = await joinOf(installation, peers);
    await machine.run("moving the old files aside", moveAside(foreign), 300);
    try {
      await writeJoin(machine, inputs.node, join);
      await restart(installation, peers, expected);
    } catch (error) {
      await machine.run("putting the old files back", moveBack(foreign), 300);
      throw new Failure(`${messageOf(error)}\nThe old unit and its files were put back and started.`);
    }
  });
}
