// With --continue-on-error, Pulumi skips all that comes after a failure, and then runs its deletes all the same. No
// refusal has been made for them, and they cannot tell a replaced copy from a resource that the program has dropped.
import { Failure } from "../common/report";
import { acrossClusters } from "../procedures/run";

export function noteFailure(): void {
  acrossClusters().hasFailed = true;
}

/** No provider of ours sees the failure of another's, such as a machine's. It shows in a `Cluster` that never ends. */
export function noteStartOf(cluster: string): void {
  acrossClusters().unfinishedClusters.add(cluster);
}

export function noteEndOf(cluster: string): void {
  acrossClusters().unfinishedClusters.delete(cluster);
}

/** For a delete that would change or lose a machine. */
export function requireNothingSkipped(node: string): void {
  const { hasFailed, unfinishedClusters } = acrossClusters();
  if (!hasFailed && unfinishedClusters.size === 0) return;
  const refusal = new Failure(
    `${node}: nothing is removed from it, because this run has failed or left a part of the cluster out. ` +
      "Fix any other error, and run `pulumi up` without --target or --exclude.",
  );
  throw Object.assign(refusal, { stack: "" });
}
