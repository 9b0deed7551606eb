// Which of a Node's labels and taints are its owner's, and not those of Kubernetes, k3s or a controller.
import type { FlagLists } from "../../host/adoption/flags";
import { itemsOf } from "../../host/adoption/flags";
import type { LabelsAndTaints } from "../../kubernetes/labels";
import type { KubeNode, Taint } from "../../kubernetes/objects";

const BUILT_IN_LABEL =
  /^((beta\.)?kubernetes\.io\/(arch|os|hostname|instance-type)|node\.kubernetes\.io\/instance-type|node-role\.kubernetes\.io\/(control-plane|master|etcd))$/;

/** Controllers keep these up to date themselves, and a stack file that held them would fight them. */
const OF_CONTROLLERS =
  /^([^/]*\.)?((p2p|egress)\.k3s\.cattle\.io|upgrade\.cattle\.io|feature\.node\.kubernetes\.io|nvidia\.com|kubevirt\.io|kube-vip\.io|csi\.[^/]+)\/|^(kubevirt\.io|cpumanager)/;

const PASSING_TAINT =
  /^(node\.(cloudprovider\.)?kubernetes\.io\/|node\.cilium\.io\/agent-not-ready|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler)/;

export const spellTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ""}:${effect}`;

/** The Node counts for more than the flags, which act only when it registers. */
export function ownLabelsAndTaints({ metadata, spec }: KubeNode, flags: FlagLists): LabelsAndTaints {
  const registered = itemsOf(flags["node-label"]).map((label) => label.split("=")[0]);
  const isOwn = (name: string): boolean =>
    registered.includes(name) || !(BUILT_IN_LABEL.test(name) || OF_CONTROLLERS.test(name));
  return {
    labels: Object.fromEntries(Object.entries(metadata.labels).filter(([name]) => isOwn(name))),
    taints: spec.taints.filter(({ key }) => !PASSING_TAINT.test(key)).map(spellTaint),
  };
}

/** The items of `node-label` and `node-taint` that the Node does not have. */
export function unappliedRegistration({ metadata, spec }: KubeNode, flags: FlagLists): string[] {
  const labels = itemsOf(flags["node-label"]).filter((label) => {
    const [name = "", value = ""] = label.split("=");
    return metadata.labels[name] !== value;
  });
  const has = spec.taints.map(spellTaint);
  return [...labels, ...itemsOf(flags["node-taint"]).filter((taint) => !has.includes(taint.replace("=:", ":")))];
}
