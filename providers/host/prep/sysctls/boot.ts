// What the machine's own sysctl.d files set at boot.
import { posix } from "node:path";
import { dottedKey } from "../../../../config/sections/prep";
import { sh } from "../../../ssh/shell";

export interface Assignment {
  path: string;
  value: string;
}

/** The names come first, since an empty file or a link to /dev/null hides others of its name too. */
export const SYSCTL_FILES_SCRIPT = sh`set --
for path in /etc/sysctl.d/*.conf /run/sysctl.d/*.conf /usr/local/lib/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf; do
  [ ! -e "$path" ] || { echo "$path"; set -- "$@" "$path"; }
done
grep -asH '^[^#;]*=' "$@" /dev/null || :`;

/** The assignment that wins for each key, among all files but `ours`. */
export function bootAssignments(output: string, ours: string[]): Map<string, Assignment> {
  const records = output.split("\n").map((record) => /^(.*?\.conf):(.*)$/s.exec(record)?.slice(1) ?? [record]);
  const paths = records.flatMap(([path, line]) => (path && line === undefined && !ours.includes(path) ? path : []));
  const inOrder = [...Map.groupBy(paths, (path) => posix.basename(path))].sort(([a], [b]) => (a < b ? -1 : 1));
  const assignments = new Map<string, Assignment>();
  for (const [, [visible]] of inOrder) {
    for (const [path = "", line = ""] of records) {
      const [, key, value = ""] = /^\s*-?([^\s=]+)\s*=(.*)/.exec(line) ?? [];
      if (key && path === visible) assignments.set(dottedKey(key), { path, value: value.trim() });
    }
  }
  return assignments;
}
