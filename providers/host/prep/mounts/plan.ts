// From the wanted mounts, the ledger and what is mounted to what must be done. Pure.
import type { Mount } from "../../../../config/sections/mounts";
import { holdsK3sData, inMountOrder, restsOn } from "../../../../config/sections/mounts";
import type { Mounted, SavedMount } from "./mounted";
import { hasOtherOptions } from "./mounted";

export interface MountsFound {
  saved: SavedMount[];
  /** By path. `isSame` compares with the wanted source, or with the saved one if none is wanted. */
  mounted: Map<string, Mounted | undefined>;
  /** The paths that fstab mounts. It is read only if a mount was found and not made. */
  inFstab?: string[];
  hasJoined: boolean;
  dataDir?: string;
}

export interface MountPlan {
  refusals: string[];
  /** To unmount first, in this order. Those that are still wanted are then mounted again. */
  leaving: SavedMount[];
  /** The paths that pods may be using, and that are about to change. */
  inUse: string[];
}

const REJOIN = "Remove the node, run `pulumi up`, and add it again.";

/** The mounts, with all that rest on them. */
function withDependents(mounts: SavedMount[], all: SavedMount[]): SavedMount[] {
  const more = all.filter((each) => !mounts.includes(each) && mounts.some((mount) => restsOn(each, mount)));
  return more.length > 0 ? withDependents([...mounts, ...more], all) : mounts;
}

export function planMounts(
  wanted: Mount[],
  { saved, mounted, inFstab = [], hasJoined, dataDir }: MountsFound,
): MountPlan {
  const wantedAt = (path: string): Mount | undefined => wanted.find((mount) => mount.path === path);
  const savedAt = (path: string): SavedMount | undefined => saved.find((mount) => mount.path === path);
  const carriesK3s = (mount: SavedMount): boolean =>
    hasJoined && withDependents([mount], saved).some(({ path }) => holdsK3sData(path, dataDir));

  const replaced = saved.filter(
    ({ path, source }) => wantedAt(path)?.source !== source && !(wantedAt(path) && mounted.get(path)?.isSame),
  );
  const altered = wanted.filter((mount) => {
    const now = mounted.get(mount.path);
    return now?.isSame && hasOtherOptions(mount, now, savedAt(mount.path));
  });
  // Some options take effect only in a new mount. What cannot be unmounted is remounted in place.
  const renewed = altered
    .flatMap(({ path }) => savedAt(path) ?? [])
    .filter((mount) => !mount.found && !carriesK3s(mount));
  const leaving = inMountOrder(withDependents([...replaced, ...renewed], saved)).reverse();

  const wasFound = ({ path, found }: SavedMount): boolean => Boolean(found && mounted.get(path));
  // Without fstab's line, the next boot would start k3s on a bare directory.
  const staysMounted = (mount: SavedMount): boolean => wasFound(mount) && inFstab.includes(mount.path);
  const refusals = [
    ...replaced
      .filter((mount) => carriesK3s(mount) && !staysMounted(mount))
      .map(
        (mount) =>
          `${mount.path} holds k3s's data, so it cannot lose ${mount.source} while the node is in the cluster. ` +
          (wasFound(mount)
            ? "Put its line back in /etc/fstab first."
            : `If that is not meant, list the mount again. ${REJOIN}`),
      ),
    ...wanted.flatMap(({ path, source }) => {
      const now = mounted.get(path);
      const isFreed = leaving.some((mount) => mount.path === path && !mount.found);
      return now && !now.isSame && !isFreed
        ? `${path} has ${now.source} mounted, not ${source}. Unmount that, or choose another path.`
        : [];
    }),
  ];
  const changing = [...leaving.filter(({ found }) => !found), ...altered].map(({ path }) => path);
  return { refusals, leaving, inUse: [...new Set(changing)].filter((path) => mounted.get(path)) };
}

/** A blank disk in place of k3s's data would make a member forget its cluster. */
export function mayFormat(mount: Mount, { saved, hasJoined, dataDir }: MountsFound): boolean {
  const before = saved.filter(({ path }) => path === mount.path);
  return !(hasJoined && withDependents(before, saved).some(({ path }) => holdsK3sData(path, dataDir)));
}
