// One cluster as a test sees it: what its datastore holds, and what an administrator can put there.
import type { Budget, Datastore, NodeObject, Pod, Volume } from "./k3s/datastore";
import type { Network } from "./k3s/network";
import { isReady, patchNode } from "./k3s/nodes";

export interface NodeView {
  name: string;
  ready: boolean;
  cordoned: boolean;
  version: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** As `key=value:Effect`. */
  taints: string[];
}

function viewOf(node: NodeObject): NodeView {
  const { metadata, spec, status } = node;
  return {
    name: metadata.name,
    ready: isReady(node),
    cordoned: spec.unschedulable === true,
    version: status.nodeInfo.kubeletVersion,
    labels: { ...metadata.labels },
    annotations: { ...metadata.annotations },
    taints: (spec.taints ?? []).map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`),
  };
}

export class Cluster {
  constructor(
    /** See `kind`, `identity`, `newestMinor` and `token`. */
    readonly datastore: Datastore,
    private readonly network: Network,
  ) {}

  /** The Node names of etcd's members, sorted. */
  get members(): string[] {
    return this.datastore.members.map(({ nodeName }) => nodeName).sort();
  }

  get hasQuorum(): boolean {
    return this.network.hasQuorum(this.datastore);
  }

  /** Sorted by name. */
  get nodes(): NodeView[] {
    return Object.values(this.datastore.objects.nodes)
      .map(viewOf)
      .sort((a, b) => a.name.localeCompare(b.name));
  }

  node(name: string): NodeView | undefined {
    return this.nodes.find((node) => node.name === name);
  }

  get pods(): Pod[] {
    return this.datastore.objects.pods;
  }

  /** A merge patch, such as `{ spec: { unschedulable: true } }`. */
  patchNode(name: string, patch: object): void {
    patchNode(this.network, this.datastore, name, patch);
  }

  /** By default it is in the namespace `default` and belongs to a ReplicaSet, so it moves when it is evicted. */
  addPod(pod: Pick<Pod, "name" | "node"> & Partial<Pod>): void {
    this.pods.push({ namespace: "default", owner: "ReplicaSet", ...pod });
  }

  /** A PodDisruptionBudget. Set `disruptionsAllowed` on the result to change it. */
  addBudget(budget: Pick<Budget, "name" | "pods"> & Partial<Budget>): Budget {
    const whole = { namespace: "default", disruptionsAllowed: 0, ...budget };
    this.datastore.objects.budgets.push(whole);
    return whole;
  }

  /** A local volume that is bound to a claim. */
  addVolume(volume: Pick<Volume, "claim" | "node"> & Partial<Volume>): void {
    this.datastore.objects.volumes.push({ namespace: "default", ...volume });
  }
}
