// A delete sees only stored state. What it must know of the current run, the roster's check leaves here.
import type { Target } from "./remote/target";

const lostNodes = new Map<string, string[]>();

export function declareDeployment(cluster: string, lost: string[]): void {
  lostNodes.set(cluster, lost);
}

/** True in an `up`, where a delete is one node's removal; false in a `destroy`. */
export function isBeingDeployed({ cluster }: { cluster: string }): boolean {
  return lostNodes.has(cluster);
}

/** Whether the operator has declared the machine gone for good. A host tells apart two clusters' nodes of one name. */
export function isLost({ cluster, name, ssh }: Target): boolean {
  const declared = (process.env.K3S_LOST_NODES ?? "").split(/[\s,]+/);
  return [...(lostNodes.get(cluster) ?? []), ...declared].includes(name) || declared.includes(ssh.host);
}
