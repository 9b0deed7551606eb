// A delete sees only stored state. What it must know of the current run, the roster's check leaves here.
const lostNodes = new Map<string, string[]>();

export function declareDeployment(cluster: string, lost: string[]): void {
  lostNodes.set(cluster, lost);
}

/** True in an `up`, where a delete is one node's removal; false in a `destroy`. */
export function isBeingDeployed({ cluster }: { cluster: string }): boolean {
  return lostNodes.has(cluster);
}

/** Whether the operator has declared the machine gone for good. */
export function isLost({ cluster, name }: { cluster: string; name: string }): boolean {
  return [...(lostNodes.get(cluster) ?? []), ...(process.env.K3S_LOST_NODES ?? "").split(/[\s,]+/)].includes(name);
}
