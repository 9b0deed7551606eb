// One look at a node's k3s, which `up` and `refresh` both decide from. It changes nothing.
import type { Foreign } from "../../host/adoption/foreign";
import { findForeign } from "../../host/adoption/foreign";
import type { Source } from "../../host/artifacts/release";
import type { InstallInputs, InstallState } from "../../host/k3s/settings";
import { askOwnNode } from "../../kubernetes/api";
import { labelsPatch } from "../../kubernetes/labels";
import type { KubeNode } from "../../kubernetes/objects";
import type { Peers } from "../peers";
import type { Comparison, Installation } from "./installation";

export interface Observation extends Comparison {
  /** The Node as its own kubelet sees it. Absent while the API is away. */
  node?: KubeNode;
  /** A k3s that something else installed. */
  foreign?: Foreign;
}

/** `isNew` is for a node that Pulumi has not installed yet, which alone can have a foreign k3s. */
export async function observe(installation: Installation, { isNew }: { isNew: boolean }): Promise<Observation> {
  const { machine, inputs, claim, dataDir } = installation;
  const [comparison, node, foreign] = await Promise.all([
    installation.compare(),
    isNew ? undefined : askOwnNode(machine, claim.nodeName, dataDir),
    isNew ? findForeign(machine) : undefined,
  ]);
  const running = node?.status.nodeInfo?.kubeletVersion ?? inputs.version;
  const otherRelease = running === inputs.version ? [] : [`the node runs ${running}`];
  return { ...comparison, stale: [...comparison.stale, ...otherRelease], node, foreign };
}

/** What differs from `wanted`, one sentence each. */
export function driftIn({ joined, unit, stale, untidy, node }: Observation, wanted: InstallInputs): string[] {
  if (!joined) return ["k3s is not installed"];
  const state = unit.masked ? "masked" : unit.active ? "not getting through its start" : "stopped";
  return [
    ...(unit.running ? [] : [`k3s is ${state}`]),
    ...stale,
    ...untidy,
    ...(node && labelsPatch(node, wanted, wanted) ? ["the Node's labels or taints differ"] : []),
  ];
}

/** What an action on a node's k3s starts from. */
export interface NodeChange {
  installation: Installation;
  observed: Observation;
  peers: Peers;
  source: Source;
  /** What last succeeded on the node. */
  previous?: InstallState;
}
