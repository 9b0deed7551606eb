import * as z from "zod";
import { bool, choice, integer, line, listOf, matching, option, optionalSection, text } from "../values";
import { compareReleases, version } from "../version";

export const seconds = integer(1, 86_400);

const drain = optionalSection({
  enabled: option(bool.default(true), "free", "Drains a node before k3s restarts on it, and before it is removed."),
  timeout: option(seconds.default(300), "free", "How many seconds a drain may take before it fails."),
  gracePeriod: option(
    integer(0, 86_400).optional(),
    "free",
    "How many seconds a pod gets to stop. It overrides the pod's own grace period.",
  ),
  deleteEmptyDirData: option(
    bool.default(true),
    "free",
    "Evicts pods that have emptyDir volumes, which k3s's own pods do.",
  ),
  force: option(bool.default(false), "free", "Evicts pods that have no controller to recreate them."),
  podSelector: option(line.optional(), "free", "Evicts only the pods that match this label selector."),
});

export const upgrade = optionalSection({
  maxUnavailable: option(
    z.union([matching(/^(100|[1-9]\d?)%$/, "a percentage"), integer(1, 5000)]).default(1),
    "free",
    "How many agents may restart at once: a number, or a percentage such as `25%`.",
  ),
  drain: option(drain, "free", "How nodes are drained before a restart or a removal."),
  gate: option(
    text.optional(),
    "free",
    "A health check: a shell command that runs as root on a server after each restart, and must succeed before the next node restarts. " +
      "`NODE_NAME` and `KUBECONFIG` are set.",
  ),
  gateTimeout: option(seconds.default(600), "free", "How many seconds to keep retrying a failing `gate`."),
  via: option(
    listOf(version)
      .default([])
      .transform((releases) => [...new Set(releases)].sort(compareReleases)),
    "free",
    "The releases on the way to a distant `version`. One `pulumi up` takes every node through those that it has not reached.",
  ),
  waive: option(listOf(choice(["etcd-patch"])).default([]), "free", "Upgrade checks to skip."),
});

/** How many of `agents` may be down together. */
export function batchSize(maxUnavailable: number | string, agents: number): number {
  if (typeof maxUnavailable === "number") return maxUnavailable;
  return Math.max(1, Math.floor((agents * Number.parseInt(maxUnavailable)) / 100));
}
