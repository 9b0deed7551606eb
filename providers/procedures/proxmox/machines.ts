// The machines that the stack creates: waiting for their boot, and leaving the cluster before a replacement.
import type { Role } from "../../../config/flags";
import { Failure } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { claimOf } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { hasJoined } from "../../host/k3s/state";
import { servicesOf, serviceStatus } from "../../host/os/services";
import type { Machine } from "../../ssh/machine";
import { connectIfThere } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import type { Peers } from "../peers";
import { memberHealth } from "../rollout/health";
import { leaveCluster } from "../rollout/leave";
import { findApi, reachServer } from "../rollout/servers";

const START_SECONDS = 900;
const CLOUD_INIT = "/etc/cloud/cloud.cfg.d";

/** sshd answers while cloud-init is still upgrading packages. */
export function awaitCloudInit(machine: Machine): Promise<void> {
  const explain = (): string => "See /var/log/cloud-init-output.log there.";
  return waitUntil({ node: machine.name, what: "cloud-init", seconds: START_SECONDS, explain }, async () => {
    const { stdout } = await machine.attempt("asking cloud-init", sh`cloud-init status`);
    return stdout.includes("status: running") ? "it is still running" : undefined;
  });
}

/**
 * Proxmox derives cloud-init's instance id from a VM's settings, such as its gateway. After any change, cloud-init would
 * take the next boot for that of a new machine, and make new host keys.
 */
export async function keepHostKeys(machine: Machine): Promise<void> {
  const write = sh`echo 'ssh_deletekeys: false' >${CLOUD_INIT}/99-k3s-pulumi.cfg`;
  await machine.run("keeping the host keys", sh`[ ! -d ${CLOUD_INIT} ] || ${write}`);
}

/** The next server's machine is changed only after this one is back. */
export async function awaitServer(machine: Machine, node: Target): Promise<void> {
  const api = await reachServer(node);
  if (!api) return;
  await machine.attempt("waiting for the boot", servicesOf(machine.facts).boot.wait, 150);
  if (!(await serviceStatus(machine, serviceOf("server"))).active) return;
  await waitUntil({ node: node.name, what: "k3s to be back", seconds: START_SECONDS }, () => api.obstacle());
}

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
