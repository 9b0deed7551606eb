// The user's command that must pass after one node's restart before the next one's.
import { waitUntil } from "../../common/wait";
import { ADMIN_KUBECONFIG } from "../../host/k3s/paths";
import type { Api } from "../../kubernetes/api";
import { lastLine } from "../../kubernetes/api";
import type { KubeNode } from "../../kubernetes/objects";
import { sh } from "../../ssh/shell";
import type { Peers } from "../peers";
import { findApi } from "./servers";

/** On a Node until its gate has passed, so that a run which ends earlier leaves the gate to the next. */
const GATE_ANNOTATION = "k3s-pulumi/awaits-gate";

export function awaitsGate(node: KubeNode): boolean {
  return GATE_ANNOTATION in node.metadata.annotations;
}

export async function markAwaitingGate(api: Api, { gate }: Peers, nodeName: string): Promise<void> {
  if (gate) await api.patchNode(nodeName, { metadata: { annotations: { [GATE_ANNOTATION]: "true" } } });
}

export async function passGate(peers: Peers, nodeName: string): Promise<void> {
  if (!peers.gate) return;
  const api = await findApi(peers);
  const env = sh`KUBECACHEDIR=/proc/none KUBECONFIG=${ADMIN_KUBECONFIG} NODE_NAME=${nodeName}`;
  const gate = sh`${env} timeout ${peers.gateTimeout} sh -c ${peers.gate}`;
  await waitUntil({ node: nodeName, what: "k3s:upgrade.gate to pass", seconds: peers.gateTimeout }, async () => {
    const result = await api.machine.attempt("running the gate", gate, peers.gateTimeout + 30);
    return result.status === 0 ? undefined : lastLine(result);
  });
  await api.patchNode(nodeName, { metadata: { annotations: { [GATE_ANNOTATION]: null } } });
}
