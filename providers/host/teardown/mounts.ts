import * as z from "zod";
import type { Kind } from "../../ledger/kind";
import { UNDO_STAGE } from "../../ledger/kind";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { mountPoints } from "../os/mounts";

const UNMOUNT_SECONDS = 10;
const KUBELET_VOLUMES = ["/var/lib/kubelet/pods", "/var/lib/kubelet/plugins"];
const IS_OF_VOLUMES = /\/(pods|plugins)$/;

const saved = z.object({ under: z.array(z.string()), before: z.array(z.string()) });

/** The mounts that k3s and its pods made, the newest first. */
export function mountsToRemove(mounts: string[], { under, before }: z.output<typeof saved>): string[] {
  const roots = [
    "/run/k3s/",
    "/var/lib/kubelet",
    "/run/netns",
    ...under.map((path) => `${path.replace(/^\/var\/run\//, "/run/")}/`),
  ];
  const ours = (path: string): boolean =>
    roots.some((root) => path.startsWith(root)) &&
    (!path.startsWith("/run/netns/") || path.startsWith("/run/netns/cni-"));
  const foreignNamespace = mounts.some((path) => path.startsWith("/run/netns/") && !ours(path));
  const earlier = [...before];
  const isNew = (path: string): boolean =>
    !earlier.includes(path) || earlier.splice(earlier.indexOf(path), 1).length === 0;
  return mounts
    .filter((path) => ours(path) && isNew(path) && !(path === "/run/netns" && foreignNamespace))
    .filter((path) => /^\/var\/lib\/kubelet(\/|$)/.test(path) || !path.startsWith("/var/lib/kubelet"))
    .reverse();
}

/** A lazy unmount detaches what a dead server will not let go of. Whatever still stays is reported by its tree. */
function unmount(path: string): Script {
  const umount = sh`timeout -s KILL ${UNMOUNT_SECONDS} umount -c -i`;
  const namespaceFile = path.startsWith("/run/netns/") ? sh`; rm -f ${path} || :` : sh``;
  return sh`${umount} ${path} || ${umount} -l ${path} || :${namespaceFile}`;
}

interface Found {
  mounts: string[];
  /** Where the folders with pods' volumes are when links are resolved, as they are in the kernel's table. */
  realFolders: string[];
}

async function realPaths(machine: Machine, folders: string[]): Promise<string[]> {
  const resolve = sh`for path in ${folders}; do if cd -P "$path" 2>/dev/null; then printf '%s\0' "$PWD"; fi; done`;
  return (await machine.run("looking for the pods' volumes", resolve)).split("\0").filter(Boolean);
}

export const mountsKind: Kind<{ under: string[]; adopted: boolean }, Found, z.output<typeof saved>> = {
  name: "k3s-mounts",
  saved,
  undoStage: UNDO_STAGE.mounts,
  recurs: true,

  async observe(machine, _id, { want, saved }) {
    const volumes = [...KUBELET_VOLUMES, ...(saved?.under ?? [])].filter((path) => IS_OF_VOLUMES.test(path));
    const [mounts, realFolders] = await Promise.all([mountPoints(machine), want ? [] : realPaths(machine, volumes)]);
    return { mounts, realFolders };
  },

  change(id, { under, adopted }, { mounts }, earlier) {
    if (earlier && under.every((path) => earlier.under.includes(path))) return undefined;
    const before =
      earlier?.before ??
      mountsToRemove(mounts, { under, before: [] }).filter((path) => !adopted || path === "/var/lib/kubelet");
    return { what: id, saved: { under: [...new Set([...(earlier?.under ?? []), ...under])], before } };
  },

  undo(_id, { mounts, realFolders }, { under, before }) {
    // A link on the last part would lead to a folder that is not the kubelet's alone.
    const moved = realFolders.filter((path) => IS_OF_VOLUMES.test(path));
    const paths = mountsToRemove(mounts, { under: [...under, ...moved], before });
    if (paths.length === 0) return undefined;
    return {
      what: "unmounting the pods' volumes",
      seconds: paths.length * 2 * UNMOUNT_SECONDS,
      script: lines(...paths.map(unmount)),
    };
  },
};
