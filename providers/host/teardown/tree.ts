import * as z from "zod";
import { isWithin } from "../../../config/sections/mounts";
import type { Kind } from "../../ledger/kind";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { mountPoints } from "../os/mounts";
import { removeTrees } from "../os/portable";
import { mountKind } from "../prep/mounts/mounted";
import { requireNfsServers } from "../prep/mounts/nfs";

const saved = z.object({
  /** The names in it before k3s first started; absent when it did not exist. */
  before: z.array(z.string()).optional(),
  keep: z.boolean().optional(),
  adopted: z.boolean().optional(),
});

export interface FoundTree {
  /** With links resolved, as the mount table has it. Absent when it does not exist. */
  realPath?: string;
  names: string[];
  mounts: string[];
  /** Those of `prep.mounts`, which are unmounted after k3s is gone. */
  ours?: string[];
}

/** What to delete, and the mount points that stand in the way. */
export function planRemoval(
  { realPath, names, mounts, ours = [] }: FoundTree,
  before: string[] | undefined,
): { doomed: string[]; mounted: string[] } {
  if (!realPath) return { doomed: [], mounted: [] };
  const added = names.filter((name) => !before?.includes(name)).map((name) => `${realPath}/${name}`);
  const inside = (path: string): string[] => mounts.filter((mount) => isWithin(mount, path));
  const isForeign = (mount: string): boolean => !ours.includes(mount);
  // A disk that was mounted over it since holds nothing that we know to be ours.
  if (!before && mounts.includes(realPath)) return { doomed: [], mounted: [realPath].filter(isForeign) };
  return {
    doomed: added.filter((path) => inside(path).length === 0),
    mounted: [...new Set(added.flatMap(inside))].filter(isForeign),
  };
}

function refuse(mounted: string[]): Script {
  return sh`printf '%s is still mounted, so its contents were kept; unmount it\n' ${mounted} >&2; exit 1`;
}

/** A directory that k3s fills. Undo removes what was not in it before, and never across a mount point. */
export const treeKind: Kind<{ keep: boolean; adopted?: boolean }, FoundTree, z.output<typeof saved>> = {
  name: "k3s-tree",
  saved,

  async observe(machine, path, { want, saved }) {
    if (saved && (want || saved.keep)) return { names: [], mounts: [] };
    const list = sh`cd -P ${path} 2>/dev/null || exit 0; printf '%s\0' "$PWD" .[!.]* ..?* *`;
    const [listing, mounts] = await Promise.all([
      machine.run(`listing ${path}`, list),
      want ? [] : mountPoints(machine),
    ]);
    const [realPath, ...names] = listing.split("\0").filter((name) => !["", ".[!.]*", "..?*", "*"].includes(name));
    return { realPath, names, mounts, ours: [...(await ledgerOf(machine)).saved(mountKind).keys()] };
  },

  change(path, { keep, adopted }, { realPath, names }, earlier) {
    if (earlier && Boolean(earlier.keep) === keep) return undefined;
    const before = earlier
      ? earlier.before
      : (realPath && (adopted ? names.filter((name) => name === "lost+found") : names)) || undefined;
    return { what: path, saved: { ...(before && { before }), ...(keep && { keep }), ...(adopted && { adopted }) } };
  },

  undo(path, found, { before, keep, adopted }) {
    if (keep || !found.realPath) return undefined;
    const { doomed, mounted } = planRemoval(found, before);
    return {
      what: `removing ${path}`,
      seconds: 600,
      script: lines(
        doomed.length > 0 && removeTrees(doomed),
        mounted.length > 0 && refuse(mounted),
        (!before || adopted) && sh`rmdir ${path} 2>/dev/null || :`,
      ),
    };
  },
};

/** Fails unless all that an uninstall would empty can be looked at. */
export async function requireTreesInReach(machine: Machine): Promise<void> {
  const trees = [...(await ledgerOf(machine)).saved(treeKind)];
  await requireNfsServers(
    machine,
    trees.filter(([, { keep }]) => !keep).map(([path]) => path),
  );
}
