// Who holds the lock, and whether they are still there.
import { randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { sha256 } from "../../common/fingerprint";
import type { Lease } from "../../kubernetes/lease";

const JOB = "k3s-pulumi/job";
const PROCESS = "k3s-pulumi/process";

/** How long the lock outlives its last renewal while a node is out of service. */
export const BUSY_SECONDS = 90;
/** The same between two nodes of an `up`, which cannot know that a node was its last. */
export const IDLE_SECONDS = 15;
/** A holder cannot renew while it reboots the only server, so it gets this long to speak up once the API is back. */
const GRACE_SECONDS = 25;

/** Equal for processes that see the same process ids. Only Linux can tell. */
function processTable(): string | undefined {
  try {
    return sha256(readFileSync("/proc/sys/kernel/random/boot_id", "utf8") + readlinkSync("/proc/self/ns/pid"));
  } catch {
    return undefined;
  }
}

export interface Holder {
  identity: string;
  annotations: Record<string, string>;
}

export function thisProcess(job: string): Holder {
  const user = process.env.USER ?? process.env.LOGNAME ?? "someone";
  return {
    identity: `${user}@${hostname()} ${randomUUID()}`,
    annotations: { [JOB]: job, [PROCESS]: `${processTable() ?? "unknown"} ${process.pid}` },
  };
}

/** Such as "ana@laptop, for `pulumi up`, since 2026-01-05 09:30:00 UTC". */
export function describeHolder({ metadata, spec }: Lease): string {
  const since = spec.acquireTime?.slice(0, 19).replace("T", " ");
  return `${spec.holderIdentity?.replace(/ \S+$/, "")}, for \`${metadata.annotations[JOB]}\`, since ${since} UTC`;
}

function hasEndedHere({ metadata }: Lease): boolean {
  const [table, pid] = metadata.annotations[PROCESS]?.split(" ") ?? [];
  if (!table || table !== processTable()) return false;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** `watched` is for how many seconds we have seen it unchanged. That alone is enough, since clocks may differ. */
export function isFree(lease: Lease, watched: number): boolean {
  const { holderIdentity, renewTime = "", leaseDurationSeconds: duration = BUSY_SECONDS } = lease.spec;
  if (!holderIdentity || hasEndedHere(lease) || watched >= duration) return true;
  const isOverdue = Date.now() - Date.parse(renewTime) >= duration * 1000;
  return isOverdue && (duration <= IDLE_SECONDS || watched >= GRACE_SECONDS);
}
