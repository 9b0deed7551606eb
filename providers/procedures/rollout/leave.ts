// Taking a node out of the cluster for good. Uninstalling it is its own resources' job, afterwards.
import * as z from "zod";
import { httpsUrl } from "../../../config/addresses";
import { Failure, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { reconcile } from "../../host/changes";
import { claimOf } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { hasJoined, installOwner, k3sStateOf, role } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { Api } from "../../kubernetes/api";
import { cordon, drain, uncordon } from "../../kubernetes/drain";
import { isReady } from "../../kubernetes/objects";
import type { Machine } from "../../ssh/machine";
import type { Target } from "../../ssh/target";
import { target } from "../../ssh/target";
import { writeJoin } from "../join-file";
import { withLock } from "../lock";
import type { Peers } from "../peers";
import { awaitOtherServers, runsEtcd } from "./health";

export const leaver = z.object({ node: target, role, nodeName: z.string() });

export type Leaver = z.output<typeof leaver>;

async function isMember(api: Api, peers: Peers, nodeName: string): Promise<boolean> {
  if (!(await runsEtcd(api, peers))) return false;
  return (await api.members()).some((member) => member.nodeName === nodeName);
}

function awaitMemberGone(api: Api, peers: Peers, nodeName: string): Promise<void> {
  const explain = (): string =>
    `Look in the servers' journals for why ${nodeName} was not removed, and run \`pulumi up\` again.`;
  return waitUntil({ node: nodeName, what: "etcd to remove it", seconds: peers.startTimeout, explain }, async () =>
    (await isMember(api, peers, nodeName)) ? "it is still a member" : undefined,
  );
}

export async function isInCluster(api: Api, peers: Peers, nodeName: string): Promise<boolean> {
  return (await api.node(nodeName)) !== undefined || isMember(api, peers, nodeName);
}

const AT_ONCE = ["--ignore-not-found", "--wait=false"];

export async function forgetPassword(api: Api, nodeName: string): Promise<void> {
  await api.kubectl(`deleting the password of ${nodeName}`, [
    "delete",
    "secret",
    `${nodeName}.node-password.k3s`,
    "--namespace=kube-system",
    ...AT_ONCE,
  ]);
}

export async function deleteNode(api: Api, nodeName: string): Promise<void> {
  await api.kubectl(`deleting the Node ${nodeName}`, ["delete", "node", nodeName, ...AT_ONCE]);
}

/** Deletes a Node, and with it its etcd member and its password, so that the name is free again. */
export async function forgetNode(api: Api, peers: Peers, nodeName: string): Promise<void> {
  await deleteNode(api, nodeName);
  await awaitMemberGone(api, peers, nodeName);
  const wait = { node: nodeName, what: "its Node to go", seconds: peers.startTimeout };
  await waitUntil(wait, async () => (await api.node(nodeName)) && "it has a finalizer");
  await forgetPassword(api, nodeName);
}

/** A server that learns of its removal exits, and would join again if it were restarted. */
export async function keepFromRejoining(machine: Machine, node: Target): Promise<void> {
  const noRestart = servicesOf(machine.facts).withoutRestarts(serviceOf("server"));
  await reconcile(machine, installOwner(node, "leaving"), noRestart);
}

/** Of two members, neither may stop first. */
async function leaveWhileRunning(api: Api, peers: Peers, machine: Machine, { node, nodeName }: Leaver): Promise<void> {
  await keepFromRejoining(machine, node);
  await api.patchNode(nodeName, { metadata: { annotations: { "etcd.k3s.cattle.io/remove": "true" } } });
  await awaitMemberGone(api, peers, nodeName);
}

/** Its data would be the only copy, and the uninstall that follows would delete it. */
async function refuseOwnCluster(api: Api, peers: Peers, machine: Machine, { nodeName }: Leaver): Promise<void> {
  if (!(await k3sStateOf(machine, "server", peers.dataDir)).data || (await isInCluster(api, peers, nodeName))) return;
  if (await new Api(machine, await claimOf(machine)).obstacle()) return;
  throw new Failure(
    `${machine.name}: it runs another cluster than ${api.machine.name} does, so it was not removed. ` +
      "List it again to keep that cluster. To give it up, stop k3s there and run `pulumi up`.",
  );
}

async function leave(api: Api, peers: Peers, leaving: Leaver, machine: Machine | undefined): Promise<void> {
  const {
    node: { name },
    nodeName,
  } = leaving;
  const node = await api.node(nodeName);
  if (machine) {
    const running = (await k3sStateOf(machine, leaving.role, peers.dataDir)).unit.running;
    if (running && leaving.role === "server") await refuseOwnCluster(api, peers, machine, leaving);
    const votes = running && (await isMember(api, peers, nodeName));
    if (node && running && isReady(node) && peers.drain.enabled) {
      progress(name, "draining");
      await cordon(api, node);
      await drain(api, name, nodeName, peers.drain).catch((error: Error) =>
        uncordon(api, nodeName).then(() => Promise.reject(error)),
      );
    }
    if (votes) await awaitOtherServers(peers, machine);
    // If it is listed again before it is uninstalled, k3s sets its data aside and joins by this.
    if (peers.etcd && leaving.role === "server" && (await hasJoined(machine)))
      await writeJoin(machine, leaving.node, { server: httpsUrl(api.claim.addresses[0] ?? "", peers.apiPort) });
    if (votes && (await api.members()).length === 2) await leaveWhileRunning(api, peers, machine, leaving);
    const stop = servicesOf(machine.facts).stop(serviceOf(leaving.role), { disable: true });
    await machine.run("stopping k3s", stop, 300);
  }
  progress(name, "leaving the cluster");
  await forgetNode(api, peers, nodeName);
}

/** `api` must be that of a server that stays. Without `machine` the node is lost, and only forgotten. */
export function leaveCluster(api: Api, peers: Peers, leaving: Leaver, machine: Machine | undefined): Promise<void> {
  const reach = (): Promise<Api> => Promise.resolve(api);
  return withLock(peers, reach, () => leave(api, peers, leaving, machine));
}
