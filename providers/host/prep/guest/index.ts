// What the kubelet lacks in an LXC guest: /dev/kmsg, and shared mounts, by which pods hand mounts to each other.
import * as z from "zod";
import { symlink } from "../../../ledger/file";
import type { Item, Kind } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Machine } from "../../../ssh/machine";
import { lines, sh } from "../../../ssh/shell";
import { unescapeOctal } from "../../os/mounts";
import { servicesOf } from "../../os/services";
import { GUEST_COMMANDS, isShellScript, rcLocalKind } from "./rc-local";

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

async function atBoot(machine: Machine): Promise<Item[]> {
  const { boot } = servicesOf(machine.facts);
  const path = await boot.rcLocalPath(machine);
  if (path && isShellScript((await rcLocalKind.observe(machine, path, {})).text)) {
    return [item(rcLocalKind, path, null), ...boot.rcLocalBeforeK3s()];
  }
  return boot.commandsBeforeK3s("/dev/kmsg and a shared root mount for k3s", GUEST_COMMANDS);
}

export async function guestItems(machine: Machine): Promise<Item[]> {
  if (!machine.facts.container) return [];
  const [persistent, ownKmsg] = await Promise.all([
    atBoot(machine),
    machine.attempt("looking at /dev/kmsg", sh`[ -e /dev/kmsg ] && ! [ /dev/kmsg -ef /dev/null -a -L /dev/kmsg ]`),
  ]);
  const kmsg = ownKmsg.status === 0 ? [] : symlink("/dev/kmsg", "/dev/null");
  return [...persistent, ...kmsg, item(sharedRootKind, "/", null)];
}
