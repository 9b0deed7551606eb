import * as z from "zod";
import type { Refusal } from "../../common/report";

/** The settings that cannot change once a cluster is created, by their config keys. */
export const fixed = z.record(z.string(), z.string());

export function fixedRefusals(before: Record<string, string>, after: Record<string, string>): Refusal[] {
  const isMigration = (key: string): boolean =>
    key === "datastore" && before[key] === "sqlite" && after[key] === "etcd";
  return Object.keys(before)
    .filter((key) => before[key] !== after[key] && !isMigration(key))
    .map((key) => ({
      property: key,
      reason:
        `k3s:${key} is fixed when the cluster is created. Put it back to ${before[key] || "its default"}, ` +
        "or build a new cluster in another stack and move the workloads there.",
    }));
}
