// Which changes of release are safe.
import { compareReleases, minorOf } from "../../../config/version";

/** The first k3s minor with each etcd minor, and the oldest release that may move to it. */
const ETCD_STEPS = [
  { minor: 34, etcd: "3.6", after: "v1.33.7+k3s3" },
  { minor: 37, etcd: "3.7", after: "v1.36.2+k3s1" },
];

/** A late release of each minor, to suggest as a step. */
const LATE_RELEASES = [
  "v1.27.16+k3s1",
  "v1.28.15+k3s1",
  "v1.29.15+k3s1",
  "v1.30.14+k3s1",
  "v1.31.13+k3s1",
  "v1.32.10+k3s1",
  "v1.33.7+k3s3",
  "v1.34.3+k3s1",
  "v1.35.6+k3s1",
  "v1.36.4+k3s1",
];

export interface UpgradeRules {
  etcdGate: boolean;
  isAgent?: boolean;
  /** The releases in `upgrade.via`, in order. */
  via?: string[];
}

export function etcdStepBetween(from: string, to: string): (typeof ETCD_STEPS)[number] | undefined {
  return ETCD_STEPS.find(({ minor }) => minorOf(from) < minor && minor <= minorOf(to));
}

/** Those of `via` that lie on the way. */
export function stepsBetween(from: string, to: string, via: string[]): string[] {
  return via.filter((step) => compareReleases(from, step) < 0 && compareReleases(step, to) < 0);
}

/** The setting that leads from one release to the other, with the steps that the user has chosen. */
function viaLine(from: string, to: string, { etcdGate, via = [] }: UpgradeRules): string {
  const steps = stepsBetween(from, to, via);
  for (let minor = minorOf(from) + 1; minor < minorOf(to); minor++) {
    if (steps.some((step) => minorOf(step) === minor)) continue;
    steps.push(LATE_RELEASES.find((release) => minorOf(release) === minor) ?? `v1.${minor}.1+k3s1`);
  }
  for (const { minor, after } of etcdGate ? ETCD_STEPS : []) {
    const isReached = [from, ...steps].some((step) => minorOf(step) < minor && compareReleases(step, after) >= 0);
    if (minorOf(from) < minor && minor <= minorOf(to) && !isReached) steps.push(after);
  }
  return `k3s:upgrade: { via: [${steps.sort(compareReleases).join(", ")}] }`;
}

function stepRefusal(from: string, to: string, { etcdGate, isAgent }: UpgradeRules, line: string): string | undefined {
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
    return `${from} to ${to} skips a minor release. Upgrade to ${path} first, with a \`pulumi up\` for each.${alone} ${line}`;
  }
  const step = etcdGate ? etcdStepBetween(from, to) : undefined;
  if (!step || compareReleases(from, step.after) >= 0) return undefined;
  return (
    `${to} brings etcd ${step.etcd}, which is safe to reach only from ${step.after} or a later patch, not from ${from}. ` +
    `Upgrade to that first, or accept the risk with k3s:upgrade.waive: [etcd-patch]. ${line}`
  );
}

/** Why a node may not go from one release to the other, with the path to take. */
export function upgradeRefusal(from: string, to: string, rules: UpgradeRules): string | undefined {
  const path = [from, ...stepsBetween(from, to, rules.via ?? []), to];
  const line = `To take every step in one \`pulumi up\`, add \`${viaLine(from, to, rules)}\`.`;
  return path
    .slice(1)
    .map((step, index) => stepRefusal(path[index] ?? from, step, rules, line))
    .find(Boolean);
}
