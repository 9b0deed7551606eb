// Giving a Node its labels and taints.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { waitUntil } from "../../common/wait";
import { reconcile } from "../../host/changes";
import { kubeletMaySet } from "../../host/k3s/files";
import type { InstallState } from "../../host/k3s/settings";
import { installOwner } from "../../host/k3s/state";
import type { LabelsAndTaints } from "../../kubernetes/labels";
import { labelsPatch } from "../../kubernetes/labels";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import type { Peers } from "../peers";
import { findApi } from "../rollout/servers";
import type { Action } from "./decide";
import type { Installation } from "./installation";
import type { Observation } from "./observe";

/** Those that we may have put on the Node. Pulumi's state lacks the ones of a run that did not finish. */
const givenMemo = memo("labels", z.object({ labels: z.record(z.string(), z.string()), taints: z.array(z.string()) }));

const NONE: LabelsAndTaints = { labels: {}, taints: [] };

export async function recordLabels(
  { machine, inputs }: Installation,
  { labels, taints }: LabelsAndTaints,
): Promise<void> {
  const hasAny = Object.keys(labels).length + taints.length > 0;
  await reconcile(machine, installOwner(inputs.node, "labels"), hasAny ? [givenMemo.set({ labels, taints })] : []);
}

/** Those that are ours to take away, now and if this run does not finish. */
export async function ourLabels({ machine, inputs }: Installation, previous = NONE): Promise<LabelsAndTaints> {
  const all = [givenMemo.read(await ledgerOf(machine)) ?? NONE, previous, inputs];
  return {
    labels: Object.fromEntries(all.flatMap(({ labels }) => Object.entries(labels))),
    taints: [...new Set(all.flatMap(({ taints }) => taints))],
  };
}

/** Whether the Node may differ for any other reason than a change by hand. */
export function hasLabelEdits(wanted: LabelsAndTaints, ours: LabelsAndTaints, previous?: InstallState): boolean {
  if (!previous || previous.unfinished || previous.node.paused) return true;
  const differs = ({ labels, taints }: LabelsAndTaints): boolean =>
    !isDeepStrictEqual([labels, new Set(taints)], [wanted.labels, new Set(wanted.taints)]);
  return differs(previous) || differs(ours);
}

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
  before: LabelsAndTaints,
): Promise<void> {
  const api = await findApi(peers);
  const wait = { node: inputs.node.name, what: "its labels and taints", seconds: peers.startTimeout };
  await waitUntil(wait, async () => {
    const node = await api.node(claim.nodeName);
    if (!node) return "its Node does not exist";
    const patch = labelsPatch(node, inputs, before);
    return patch && api.tryPatchNode(claim.nodeName, patch);
  });
}
