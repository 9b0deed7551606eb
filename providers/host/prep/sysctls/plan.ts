// Decides what to write to the kernel and to sysctl.d.
import { posix } from "node:path";
import type { Sysctls } from "../../../../config/sysctls";
import { FLOORS } from "../../../../config/sysctls";
import { file } from "../../../ledger/file";
import type { Item } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Assignment } from "./boot";
import type { LiveSysctls } from "./live";
import { exactSysctlKind, floorSysctlKind } from "./live";
import { holds, isNumeric, meets, raised } from "./values";

export interface FoundSysctls {
  live: LiveSysctls;
  atBoot: Map<string, Assignment>;
  /** The values from before we changed them. */
  originals: Map<string, string>;
  inContainer: boolean;
}

/** Floors go in a file that is read first, so that no tuning, even if added later, is lowered at boot. */
export function sysctlFiles(name: string): { first: string; last: string } {
  return { first: `/etc/sysctl.d/00-${name}.conf`, last: `/etc/sysctl.d/99-${name}.conf` };
}

function persisted(path: string, assignments: string[]): Item[] {
  if (assignments.length === 0) return [];
  const text = ["# Written by k3s-pulumi, which overwrites any edit.", ...assignments, ""].join("\n");
  return file(path, text, { exclusive: true });
}

export function planSysctls(wanted: Sysctls, found: FoundSysctls, name: string): { items: Item[]; notes: string[] } {
  const files = sysctlFiles(name);
  const items: Item[] = [];
  const [notes, first, last, readOnly]: [string[], string[], string[], string[]] = [[], [], [], []];

  for (const [key, value] of Object.entries({ ...wanted.floors, ...wanted.exact })) {
    const isExact = key in wanted.exact;
    const satisfies = isExact ? holds : meets;
    const live = found.live.get(key);
    const atBoot = found.atBoot.get(key);
    if (!live) {
      if (value !== FLOORS[key]) notes.push(`the kernel has no sysctl ${key}, so it is skipped`);
      continue;
    }
    if (!isExact && !isNumeric(live.value)) {
      notes.push(`${key} is not a number, so its floor is skipped; use prep.sysctl`);
      continue;
    }
    if (!live.writable) {
      if (!satisfies(live.value, value)) readOnly.push(`${key}=${value}`);
      continue;
    }

    items.push(item(isExact ? exactSysctlKind : floorSysctlKind, key, value));
    const contradicted = atBoot && !satisfies(atBoot.value, value);
    const original = found.originals.get(key) ?? live.value;
    if (isExact) last.push(`${key} = ${value}`);
    else if (contradicted) last.push(`${key} = ${raised(atBoot.value, value)}`);
    else if (!meets(original, value)) first.push(`${key} = ${raised(original, value)}`);
    if (contradicted && posix.basename(atBoot.path) > posix.basename(files.last)) {
      notes.push(`${atBoot.path} overrides ours and sets ${key} to ${atBoot.value} at boot; remove that line`);
    }
  }

  if (readOnly.length > 0) {
    const advice = found.inContainer ? " in a container; set them in /etc/sysctl.d on the container's host" : "";
    notes.push(`these sysctls are read-only${advice}: ${readOnly.join(" ")}`);
  }
  return { items: [...items, ...persisted(files.first, first), ...persisted(files.last, last)], notes };
}
