// Which changes of release are safe.
import { compareReleases, minorOf } from "../../../config/version";

/** The first k3s minor with each etcd minor, and the oldest release that may move to it. */
const ETCD_STEPS = [
  { minor: 34, etcd: "3.6", after: "v1.33.7+k3s3" },
  { minor: 37, etcd: "3.7", after: "v1.36.2+k3s1" },
];

export function etcdStepBetween(from: string, to: string): (typeof ETCD_STEPS)[number] | undefined {
  return ETCD_STEPS.find(({ minor }) => minorOf(from) < minor && minor <= minorOf(to));
}

/** Why a node may not go from one release to the other, with the path to take. */
export function upgradeRefusal(
  from: string,
  to: string,
  { etcdGate, isAgent }: { etcdGate: boolean; isAgent?: boolean },
): string | undefined {
  const jump = minorOf(to) - minorOf(from);
  if (jump < 0) {
    return (
      `${from} cannot go back to ${to}: Kubernetes has no minor downgrade. Stay on v1.${minorOf(from)}, ` +
      "or restore a snapshot from before the upgrade with `k3s-pulumi restore`."
    );
  }
  if (jump > 1) {
    const path = Array.from({ length: jump - 1 }, (_, step) => `v1.${minorOf(from) + step + 1}`).join(", then ");
    const alone = isAgent ? " If the servers are ahead of an agent, set that agent's own version in k3s:nodes." : "";
    return `${from} to ${to} skips a minor release. Upgrade to ${path} first, with a \`pulumi up\` for each.${alone}`;
  }
  const step = etcdGate ? etcdStepBetween(from, to) : undefined;
  if (!step || compareReleases(from, step.after) >= 0) return undefined;
  return (
    `${to} brings etcd ${step.etcd}, which is safe to reach only from ${step.after} or a later patch, not from ${from}. ` +
    "Upgrade to that first, or accept the risk with k3s:upgrade.waive: [etcd-patch]."
  );
}
