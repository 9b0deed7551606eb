import * as z from "zod";
import { bool, choice, integer, line, listOf, matching, option, optionalSection, text } from "../values";

export const seconds = integer(1, 86_400);

const drain = optionalSection({
  enabled: option(bool.default(true), "free", "Drains a node before k3s restarts on it or it leaves."),
  timeout: option(seconds.default(300), "free", "Seconds until a blocked drain fails."),
  gracePeriod: option(integer(0, 86_400).optional(), "free", "Seconds that a pod gets to stop, instead of its own."),
  deleteEmptyDirData: option(bool.default(true), "free", "Evicts pods with emptyDir volumes, as k3s's own have."),
  force: option(bool.default(false), "free", "Evicts pods that no controller will bring back."),
  podSelector: option(line.optional(), "free", "Evicts only the pods that match this label selector."),
});

export const upgrade = optionalSection({
  maxUnavailable: option(
    z.union([matching(/^(100|[1-9]\d?)%$/, "a percentage"), integer(1, 5000)]).default(1),
    "free",
    "How many agents restart together: a number, or a percentage such as `25%`.",
  ),
  drain: option(drain, "free", "How a node is emptied before k3s restarts on it or it leaves."),
  gate: option(
    text.optional(),
    "free",
    "A shell command, run as root on a server after each restart, that must pass before the next node. " +
      "It has `NODE_NAME` and `KUBECONFIG`.",
  ),
  gateTimeout: option(seconds.default(600), "free", "Seconds that the gate may keep failing."),
  waive: option(listOf(choice(["etcd-patch"])).default([]), "free", "Upgrade checks to skip."),
});

/** How many of `agents` may be down together. */
export function batchSize(maxUnavailable: number | string, agents: number): number {
  if (typeof maxUnavailable === "number") return maxUnavailable;
  return Math.max(1, Math.floor((agents * Number.parseInt(maxUnavailable)) / 100));
}
