// Taking a node out of the cluster for good. Uninstalling it is its own resources' job, afterwards.
import * as z from "zod";
import { installOwner } from "../k3s/installation";
import { unitOf } from "../k3s/layout";
import { standingOf } from "../k3s/standing";
import { file } from "../ledger/file";
import { reconcile } from "../ledger/reconcile";
import type { Machine } from "../remote/machine";
import { sh } from "../remote/shell";
import { target } from "../remote/target";
import { progress } from "../report";
import { waitUntil } from "../wait";
import type { Api } from "./api";
import { cordon, drain, uncordon } from "./drain";
import { awaitOtherServers } from "./health";
import { isReady } from "./objects";
import type { Peers } from "./peers";
import { role } from "./peers";

export const leaver = z.object({ node: target, role, nodeName: z.string() });

export type Leaver = z.output<typeof leaver>;

async function isMember(api: Api, peers: Peers, nodeName: string): Promise<boolean> {
  if (!peers.etcd || (await standingOf(api.machine, "server", peers.dataDir)).data !== "etcd") return false;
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

/** Deletes a Node, and with it its etcd member and its password, so that the name is free again. */
export async function forgetNode(api: Api, peers: Peers, nodeName: string): Promise<void> {
  await api.kubectl(`deleting the Node ${nodeName}`, ["delete", "node", nodeName, ...AT_ONCE]);
  await awaitMemberGone(api, peers, nodeName);
  const wait = { node: nodeName, what: "its Node to go", seconds: peers.startTimeout };
  await waitUntil(wait, async () => (await api.node(nodeName)) && "it has a finalizer");
  await forgetPassword(api, nodeName);
}

/** Of two members, neither may stop first. One that learns of its removal would join again, were it restarted. */
async function leaveWhileRunning(api: Api, peers: Peers, machine: Machine, { node, nodeName }: Leaver): Promise<void> {
  const dropIn = `/run/systemd/system/${unitOf("server")}.d/leaving.conf`;
  const noRestart = file(dropIn, "[Service]\nRestart=no\n", {
    exclusive: true,
    reload: ["systemctl", "daemon-reload"],
  });
  await reconcile(machine, installOwner(node, "leaving"), noRestart);
  await api.patchNode(nodeName, { metadata: { annotations: { "etcd.k3s.cattle.io/remove": "true" } } });
  await awaitMemberGone(api, peers, nodeName);
}

/** `api` must be that of a server that stays. Without `machine` the node is lost, and only forgotten. */
export async function retire(api: Api, peers: Peers, leaving: Leaver, machine: Machine | undefined): Promise<void> {
  const {
    node: { name },
    nodeName,
  } = leaving;
  const node = await api.node(nodeName);
  if (machine) {
    const running = (await standingOf(machine, leaving.role, peers.dataDir)).unit.running;
    const votes = running && (await isMember(api, peers, nodeName));
    if (node && running && isReady(node) && peers.drain.enabled) {
      progress(name, "draining");
      await cordon(api, node);
      await drain(api, name, nodeName, peers.drain).catch((error: Error) =>
        uncordon(api, nodeName).then(() => Promise.reject(error)),
      );
    }
    if (votes) await awaitOtherServers(peers, machine);
    if (votes && (await api.members()).length === 2) await leaveWhileRunning(api, peers, machine, leaving);
    const unit = unitOf(leaving.role);
    await machine.run("stopping k3s", sh`systemctl -q disable --now ${unit} || ! systemctl -q is-active ${unit}`, 300);
  }
  progress(name, "leaving the cluster");
  await forgetNode(api, peers, nodeName);
}
