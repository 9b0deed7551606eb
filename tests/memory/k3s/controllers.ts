// What a cluster with a quorum does by itself: remove members, finish deletions, notice silence and place pods.
import type { Datastore, NodeObject } from "./datastore";
import type { Network } from "./network";
import { isReady, patchNode, setCondition } from "./nodes";

export const MEMBER_NAME = "etcd.k3s.cattle.io/node-name";
export const MEMBER_ADDRESS = "etcd.k3s.cattle.io/node-address";
const REMOVE = "etcd.k3s.cattle.io/remove";
const REMOVED = "etcd.k3s.cattle.io/removed-node-name";

/** How long a Node stays Ready after its kubelet has gone. */
const GRACE_MS = 50_000;

/** False when the member is the last voter. A Node whose annotations name no member has nothing to remove. */
function removeMember(network: Network, datastore: Datastore, { metadata }: NodeObject): boolean {
  const { [MEMBER_NAME]: name, [MEMBER_ADDRESS]: address } = metadata.annotations;
  const member = datastore.members.find((one) => one.name === name && one.address === address);
  if (!member) return true;
  if (datastore.voters.every((voter) => voter === member)) return false;
  datastore.members = datastore.members.filter((other) => other !== member);
  network.record(metadata.name, "left etcd");
  return true;
}

function finishDeletion(network: Network, datastore: Datastore, node: NodeObject): void {
  const { name, annotations } = node.metadata;
  if (!(REMOVED in annotations) && !removeMember(network, datastore, node)) return;
  const { objects } = datastore;
  for (const table of [objects.nodes, objects.leases, objects.passwords]) delete table[name];
  objects.pods = objects.pods.filter((pod) => pod.node !== name || pod.owner === "ReplicaSet");
  for (const pod of objects.pods) if (pod.node === name) pod.node = undefined;
  network.record(name, "deleted");
}

function controlNode(network: Network, datastore: Datastore, node: NodeObject): void {
  const { name, annotations, deletionTimestamp } = node.metadata;
  if (deletionTimestamp) return finishDeletion(network, datastore, node);
  if (annotations[REMOVE] === "true") {
    const done = { [MEMBER_NAME]: null, [MEMBER_ADDRESS]: null, [REMOVED]: annotations[MEMBER_NAME] };
    const outcome = { [REMOVE]: null, ...(removeMember(network, datastore, node) && done) };
    patchNode(network, datastore, name, { metadata: { annotations: outcome } });
  }
  if (Date.now() - (datastore.objects.leases[name] ?? 0) > GRACE_MS)
    setCondition(datastore, node, {
      type: "Ready",
      status: "Unknown",
      message: "Kubelet stopped posting node status.",
    });
  if (!("node-role.kubernetes.io/etcd" in node.metadata.labels)) return;
  const votes = datastore.voters.some(
    (one) => one.name === annotations[MEMBER_NAME] && network.isRunning(datastore, one),
  );
  setCondition(datastore, node, { type: "EtcdIsVoter", status: votes ? "True" : "False" });
}

export function placePods({ objects: { nodes, pods } }: Datastore): void {
  const open = Object.values(nodes).find(
    (node) => isReady(node) && !node.spec.unschedulable && !node.spec.taints?.length,
  );
  for (const pod of pods) pod.node ??= open?.metadata.name;
}

export function control(network: Network, datastore: Datastore): void {
  for (const node of Object.values(datastore.objects.nodes)) controlNode(network, datastore, node);
  placePods(datastore);
}
