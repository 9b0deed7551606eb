// One of the user's mounts, as the ledger's kind. Undo unmounts it, and never touches what it holds.
import { posix } from "node:path";
import * as z from "zod";
import type { Mount } from "../../../../config/sections/mounts";
import { deviceOf, sortOf } from "../../../../config/sections/mounts";
import type { Kind } from "../../../ledger/kind";
import { UNDO_STAGE } from "../../../ledger/kind";
import type { Machine } from "../../../ssh/machine";
import type { Script } from "../../../ssh/shell";
import { lines, sh } from "../../../ssh/shell";
import type { MountEntry } from "../../os/mounts";
import { isMounted, isNfs, mountHolding, mountTable } from "../../os/mounts";
import { servicesOf } from "../../os/services";
import { mountInputs } from "../settings";

const UNMOUNT_SECONDS = 60;
/** NFS has written a file out by the time it is closed, so a longer wait is only for a server that is gone. */
const NFS_UNMOUNT_SECONDS = 10;
const FORMAT_SECONDS = 1800;

/** What is mounted at a path. */
export interface Mounted {
  source: string;
  flags: string[];
  /** Whether it is the source that was asked about, by whatever name. */
  isSame: boolean;
}

const saved = mountInputs.omit({ format: true }).extend({
  /** It was mounted before we came, and so stays mounted. */
  found: z.literal(true).optional(),
});

export type SavedMount = z.output<typeof saved>;

/** The kernel's table names a directory that is bound from NFS by its place on the server. */
function isBoundFromNfs({ source }: MountEntry, directory: string, table: MountEntry[]): boolean {
  const holder = mountHolding(directory, table);
  if (!holder || !isNfs(holder)) return false;
  return posix.join(source, ".") === posix.join(holder.source, posix.relative(holder.path, directory));
}

export async function mountedAt(machine: Machine, mount: Mount): Promise<Mounted | undefined> {
  const table = await mountTable(machine);
  const entry = table.findLast(({ path }) => path === mount.path);
  if (!entry) return undefined;
  const { source, flags } = entry;
  if (sortOf(mount) === "nfs") return { source, flags, isSame: source.replace(/(?<!:)\/$/, "") === mount.source };
  if (sortOf(mount) === "bind" && isBoundFromNfs(entry, mount.source, table)) return { source, flags, isSame: true };
  const other = sortOf(mount) === "bind" ? mount.path : source;
  // Either may lie on an NFS server that does not answer.
  const isSame = sh`timeout -s KILL 20 test ${deviceOf(mount)} -ef ${other}`;
  return { source, flags, isSame: await machine.holds(`looking at ${mount.path}`, isSame) };
}

/** The options that the kernel reports as they were given, each with the one that cancels it. */
const FLAGS = { ro: "rw", noexec: "exec", nosuid: "suid", nodev: "dev", noatime: "atime" };

/** Whether it is mounted with other options than are wanted. */
export function hasOtherOptions({ options = [] }: Mount, { flags }: Mounted, before: Mount | undefined): boolean {
  const lacks = ([flag, opposite]: [string, string]): boolean =>
    options.lastIndexOf(flag) > options.lastIndexOf(opposite) && !flags.includes(flag);
  return (
    Object.entries(FLAGS).some(lacks) || (before !== undefined && String(before.options ?? "") !== String(options))
  );
}

/** True only for a disk that can be read, has no signature of any kind, and has nothing built on it. */
export function isBlank(device: string): Script {
  return sh`{ dd if=${device} of=/dev/null bs=64k count=16 2>/dev/null && signatures=$(wipefs --no-act ${device}) &&
  [ -z "$signatures" ] && [ "$(lsblk -nro NAME ${device} | wc -l)" = 1 ]; }`;
}

function remount(mount: Mount): Script {
  const options = ["remount", ...(sortOf(mount) === "bind" ? ["bind"] : []), "rw", ...(mount.options ?? [])];
  // With the source named, mount does not add the options that it has now.
  return sh`mount -o ${options.join(",")} ${deviceOf(mount)} ${mount.path}`;
}

/**
 * A mount that is busy stays. Only one whose server does not answer is detached, unless it is gone already: the kernel
 * takes it out of the table first, and then waits to take leave of the server.
 */
function unmount(path: string, { source }: Mounted): Script {
  const seconds = source.includes(":/") ? NFS_UNMOUNT_SECONDS : UNMOUNT_SECONDS;
  const umount = sh`timeout -s KILL ${seconds} umount -c -i`;
  const advice = `Stop what uses it; \`fuser -vm ${path}\` lists that.`;
  return sh`${umount} ${path} || {
  [ $? -ge 124 ] || { printf '%s\n' ${advice} >&2; exit 1; }
  ${umount} -l ${path} || ! ${isMounted(path)} || exit 1
}`;
}

export const mountKind: Kind<Mount, Mounted | undefined, SavedMount> = {
  name: "mount",
  saved,
  // After the files, which may lie on it, and before the packages that mounted it.
  undoStage: UNDO_STAGE.usual + 5,

  observe: (machine, _path, { want, saved }) => mountedAt(machine, (want ?? saved) as Mount),

  change(path, { format, ...mount }, mounted, before, facts) {
    if (!mounted) {
      const device = deviceOf(mount);
      const makeFilesystem = sh`if ${isBlank(device)}; then ${`mkfs.${mount.type}`} -q ${device} </dev/null; fi`;
      return {
        what: `${mount.source} is not mounted at ${path}`,
        saved: mount,
        script: lines(format && makeFilesystem, servicesOf(facts).mounts.mount(path)),
        seconds: format ? FORMAT_SECONDS : 2 * UNMOUNT_SECONDS,
      };
    }
    if (!mounted.isSame)
      return {
        what: `${path} has ${mounted.source} mounted, not ${mount.source}`,
        saved: before ?? mount,
        script: sh`exit 1`,
      };

    const record = { ...mount, ...((!before || before.found) && { found: true as const }) };
    if (hasOtherOptions(mount, mounted, before))
      return { what: `${path} is mounted with other options`, saved: record, script: remount(mount) };
    return before?.source === mount.source && before.type === mount.type ? undefined : { what: path, saved: record };
  },

  undo(path, mounted, { found }, facts) {
    if (mounted && (found || !mounted.isSame))
      return { what: `${path} stays mounted, because someone else mounted it` };
    return {
      what: `unmounting ${path}`,
      script: lines(mounted && unmount(path, mounted), servicesOf(facts).mounts.forget(path)),
      seconds: 2 * UNMOUNT_SECONDS,
    };
  },
};
