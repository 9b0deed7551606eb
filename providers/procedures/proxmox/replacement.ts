// Taking a node out of the cluster just before its machine is replaced.
import type { Role } from "../../../config/flags";
import { Failure } from "../../common/report";
import { claimOf } from "../../host/claim/claim";
import { hasJoined } from "../../host/k3s/state";
import { connectIfThere } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import type { Peers } from "../peers";
import { memberHealth } from "../rollout/health";
import { leaveCluster } from "../rollout/leave";
import { findApi } from "../rollout/servers";

/** A server that does not answer may still vote, so it goes only if the others are all there. */
async function requireOtherServers(all: Peers, name: string): Promise<void> {
  const members = await memberHealth(await findApi(all, { except: name }), all);
  const down = members.filter((member) => !member.healthy && member.name !== name).map(({ nodeName }) => nodeName);
  if (down.length <= 1) return;
  throw new Failure(`${name}: not replaced, because ${down.join(" and ")} are down. Bring the others back first.`);
}

export async function leaveBeforeReplacement(node: Target, role: Role, peers: Peers): Promise<void> {
  const machine = await connectIfThere(node);
  if (!machine) return role === "server" && peers.etcd ? requireOtherServers(peers, node.name) : undefined;
  if (await hasJoined(machine)) {
    const [api, { nodeName }] = await Promise.all([findApi(peers, { except: node.name }), claimOf(machine)]);
    await leaveCluster(api, peers, { node, role, nodeName }, machine);
  }
  machine.connection.close();
}
