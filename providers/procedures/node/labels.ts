// Giving a Node its labels and taints.
import { waitUntil } from "../../common/wait";
import { kubeletMaySet } from "../../host/k3s/files";
import type { LabelsAndTaints } from "../../kubernetes/labels";
import { labelsPatch } from "../../kubernetes/labels";
import type { Peers } from "../peers";
import { findApi } from "../rollout/servers";
import type { Action } from "./decide";
import type { Installation } from "./installation";
import type { Observation } from "./observe";

export function needsLabels(
  action: Action,
  { node }: Observation,
  wanted: LabelsAndTaints,
  before: LabelsAndTaints,
): boolean {
  const hasAny = [wanted, before].some(({ labels, taints }) => Object.keys(labels).length + taints.length > 0);
  if (!hasAny) return false;
  // A new Node registers with them, except for the labels that only an administrator may set.
  if (action.type === "join") return !Object.keys(wanted.labels).every(kubeletMaySet);
  return !node || labelsPatch(node, wanted, before) !== undefined;
}

export async function applyLabels(
  { inputs, claim }: Installation,
  peers: Peers,
  before?: LabelsAndTaints,
): Promise<void> {
  const api = await findApi(peers);
  const wait = { node: inputs.node.name, what: "its labels and taints", seconds: peers.startTimeout };
  await waitUntil(wait, async () => {
    const node = await api.node(claim.nodeName);
    if (!node) return "its Node does not exist";
    const patch = labelsPatch(node, inputs, before ?? inputs);
    return patch && api.tryPatchNode(claim.nodeName, patch);
  });
}
