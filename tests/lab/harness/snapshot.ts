import { readFileSync } from "node:fs";
import { join } from "node:path";

/** A node's state by name, such as `file /etc/fstab`, `sysctl kernel.panic` or `mount / overlay private`. */
export type Snapshot = Record<string, string>;

export const snapshotScript = readFileSync(join(import.meta.dirname, "snapshot.sh"), "utf8");

export function parseSnapshot(text: string): Snapshot {
  const snapshot: Snapshot = {};
  for (const record of text.split("\0").filter(Boolean)) {
    const tab = record.lastIndexOf("\t");
    const name = record.slice(0, tab);
    const value = record.slice(tab + 1);
    snapshot[name] = name in snapshot ? `${snapshot[name]} ${value}` : value;
  }
  return snapshot;
}

/** One line for each thing that differs. `expect(differences(a, b)).toEqual([])` reads better than two whole snapshots. */
export function differences(before: Snapshot, after: Snapshot): string[] {
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort()
    .map((name) => `${name}: ${before[name] ?? "absent"} => ${after[name] ?? "absent"}`);
}
