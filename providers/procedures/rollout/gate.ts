// The user's command that must pass after one node's restart before the next one's.
import { waitUntil } from "../../common/wait";
import { ADMIN_KUBECONFIG } from "../../host/k3s/paths";
import type { Api } from "../../kubernetes/api";
import { lastLine } from "../../kubernetes/api";
import type { KubeNode } from "../../kubernetes/objects";
import type { Machine } from "../../ssh/machine";
import { withOwnConnection } from "../../ssh/pool";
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

async function awaitGate(server: Machine, command: string, seconds: number, nodeName: string): Promise<void> {
  const env = sh`KUBECACHEDIR=/proc/none KUBECONFIG=${ADMIN_KUBECONFIG} NODE_NAME=${nodeName}`;
  const gate = sh`${env} timeout ${seconds} sh -c ${command}`;
  // On the shared connection, it would hold up the other nodes of a batch, which it may be waiting for.
  await withOwnConnection(server, (machine) =>
    waitUntil({ node: nodeName, what: "k3s:upgrade.gate to pass", seconds }, async () => {
      const result = await machine.attempt("running the gate", gate, seconds + 30);
      return result.status === 0 ? undefined : lastLine(result);
    }),
  );
}

/** For a Node that `awaitsGate`. A gate that has been removed from the stack file counts as passed. */
export async function passGate(peers: Peers, nodeName: string): Promise<void> {
  const api = await findApi(peers);
  if (peers.gate) await awaitGate(api.machine, peers.gate, peers.gateTimeout, nodeName);
  await api.patchNode(nodeName, { metadata: { annotations: { [GATE_ANNOTATION]: null } } });
}
