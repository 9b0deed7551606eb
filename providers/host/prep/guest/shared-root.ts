// Pods can only hand mounts to each other when the machine's mounts are shared, which a container's are not.
import * as z from "zod";
import type { Kind } from "../../../ledger/kind";
import { lines, sh } from "../../../ssh/shell";
import { unescapeOctal } from "../../os/mounts";

export interface Mount {
  path: string;
  shared: boolean;
  slave: boolean;
}

export function parseMounts(mountinfo: string): Mount[] {
  return mountinfo
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [path = "", , ...tags] = (line.split(" - ")[0] ?? "").split(" ").slice(4);
      const has = (tag: string): boolean => tags.some((candidate) => candidate.startsWith(tag));
      return { path: unescapeOctal(path), shared: has("shared:"), slave: has("master:") };
    });
}

const rootIsShared = (mounts: Mount[]): boolean => mounts.some(({ path, shared }) => path === "/" && shared);

/** Saves which mounts were shared already. */
export const sharedRootKind: Kind<null, Mount[], string[]> = {
  name: "shared-root",
  saved: z.array(z.string()),
  observe: async (machine) => parseMounts(await machine.run("reading the mounts", sh`cat /proc/self/mountinfo`)),

  change(_id, _want, mounts, saved) {
    if (rootIsShared(mounts)) return undefined;
    const shared = mounts.filter((mount) => mount.shared).map(({ path }) => path);
    return { what: "the root mount is not shared", saved: saved ?? shared, script: sh`mount --make-rshared /` };
  },

  undo(_id, mounts, sharedBefore) {
    const unshare = ({ path, slave }: Mount): ReturnType<typeof sh> =>
      sh`mount ${slave ? "--make-slave" : "--make-private"} ${path} 2>/dev/null || :`;
    const ours = mounts.filter(({ path, shared }) => shared && !sharedBefore.includes(path));
    // Only the recursive form reaches a mount that lies under another.
    const all = sh`mount ${mounts.some(({ slave }) => slave) ? "--make-rslave" : "--make-rprivate"} /`;
    return {
      what: "putting back mount propagation",
      script: sharedBefore.length > 0 ? lines(...ours.map(unshare)) : all,
    };
  },
};
