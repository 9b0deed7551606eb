// Taking a node out of its cluster from its own delete, which has only stored state and that one machine.
// Nothing here may block the delete: what cannot be done becomes a note with the command that does it.
import { httpsUrl } from "../../../config/addresses";
import { passwordOf } from "../../../config/k3s-conventions";
import { Failure, messageOf, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { claimMemo } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import type { InstallState } from "../../host/k3s/settings";
import { dataDirOf } from "../../host/k3s/settings";
import { hasJoined, joinMemo } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { Api } from "../../kubernetes/api";
import type { KubeNode } from "../../kubernetes/objects";
import { isServerNode } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import { Unreachable } from "../../ssh/login-errors";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { deleteObjects } from "../addons/local-kubectl";
import { deleteNode, forgetPassword, keepFromRejoining } from "../rollout/leave";
import { acrossClusters, runOf } from "../run";

/** k3s's controllers may first have to find a new leader. */
const LEAVING_SECONDS = 90;

const commandFor = (nodeName: string): string => `\`kubectl delete node ${nodeName}\``;

/** An earlier release did not store it. There, a `Cluster` shows by its Membership, which is deleted before its nodes. */
export function isAlone({ node, alone, teardown }: InstallState): boolean {
  if (alone !== undefined) return alone;
  return !runOf(node).isDeploying && !teardown.keepData && !acrossClusters().clusterNodes.has(node.name);
}

function serverUrls(nodes: KubeNode[], own: string, { config }: InstallState): string[] {
  const port = Number(config["https-listen-port"] ?? 6443);
  return nodes
    .filter((node) => node.metadata.name !== own && isServerNode(node))
    .flatMap(({ status }) => status.addresses.find(({ type }) => type === "InternalIP") ?? [])
    .map(({ address }) => httpsUrl(address, port));
}

/** A server's own API ends with its membership. Its administrator's certificate is good at the others too. */
async function firstThatAnswers({ machine, claim }: Api, urls: string[]): Promise<Api | undefined> {
  for (const url of urls) {
    const api = new Api(machine, claim, undefined, url);
    if (!(await api.obstacle())) return api;
  }
  return undefined;
}

/** k3s holds a deleted Node back until it has removed its etcd member. */
async function deleteThrough(other: Api, { node }: InstallState): Promise<void> {
  const { machine, claim } = other;
  progress(node.name, "leaving the cluster");
  await keepFromRejoining(machine, node);
  await deleteNode(other, claim.nodeName);
  await waitUntil(
    { node: node.name, what: "its Node to go", seconds: LEAVING_SECONDS },
    async () => (await other.node(claim.nodeName)) && "it has a finalizer",
  );
  await forgetPassword(other, claim.nodeName);
}

async function leaveWhileServing(own: Api, state: InstallState): Promise<void> {
  const urls = serverUrls(await own.nodes(), own.claim.nodeName, state);
  if (urls.length === 0) return;
  const other = await firstThatAnswers(own, urls);
  if (!other) throw new Failure("no other server's API is ready");
  await deleteThrough(other, state);
}

/** Its k3s is down, or has left in a run that was cut off. It may still know the server that it joined by. */
async function leaveWhileDown(own: Api, state: InstallState): Promise<void> {
  const join = joinMemo.read(await ledgerOf(own.machine)) ?? {};
  const other = await firstThatAnswers(own, "server" in join ? [join.server] : []);
  if (other) return deleteThrough(other, state);
  const tombstone = sh`[ -e ${dataDirOf(state)}/server/db/etcd/tombstone ]`;
  if ((await own.machine.attempt("looking for etcd's tombstone", tombstone)).status === 0) return;
  throw new Failure("its k3s is down, or etcd has no quorum");
}

async function leaveAsServer(own: Api, state: InstallState): Promise<void> {
  // Servers that are used alone have only their token in common. The last to get its turn is the last member.
  const inTurn = acrossClusters().departuresBy(passwordOf(state.token));
  const leave = async (): Promise<void> => ((await own.obstacle()) ? leaveWhileDown : leaveWhileServing)(own, state);
  if (isAlone(state)) return inTurn(leave);

  // A `destroy` may be of this node only. Of two members, the other would lose its quorum; of more, the next `up` heals.
  // Data that is kept must stay a member's, or k3s could not start from it.
  if (state.datastore !== "etcd" || state.teardown.keepData) return;
  const isOneOfTwo = async (): Promise<boolean> => (await own.membersIfUp())?.length === 2;
  if (await isOneOfTwo()) await inTurn(async () => (await isOneOfTwo()) && leave());
}

/** An agent's own credentials may not delete a Node. */
async function leaveAsAgent(machine: Machine, nodeName: string, { node, kubeconfig }: InstallState): Promise<void> {
  if (!kubeconfig)
    return progress(node.name, `note: its Node stays in the cluster. To delete it, run ${commandFor(nodeName)}.`);
  await machine.run("stopping k3s", servicesOf(machine.facts).stop(serviceOf("agent")), 300);
  await deleteObjects(kubeconfig, [`Node/${nodeName}`], LEAVING_SECONDS);
}

/** Comes just before the uninstall. */
export async function depart(machine: Machine, state: InstallState): Promise<void> {
  const claim = claimMemo.read(await ledgerOf(machine));
  if (!claim || !(await hasJoined(machine)) || state.datastore === "sqlite") return;
  try {
    if (state.role === "server") await leaveAsServer(new Api(machine, claim), state);
    else if (isAlone(state)) await leaveAsAgent(machine, claim.nodeName, state);
  } catch (error) {
    if (error instanceof Unreachable || !(error instanceof Failure)) throw error;
    const advice = `If the cluster lives on, run ${commandFor(claim.nodeName)}.`;
    progress(machine.name, `note: it could not leave the cluster: ${messageOf(error)}\n${advice}`);
  }
}
