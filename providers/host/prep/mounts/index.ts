// What a machine gets for the user's mounts. `procedures/node/mounts.ts` decides when each may change.
import type { Mount } from "../../../../config/sections/mounts";
import { deviceOf, inMountOrder, isWithin, sortOf } from "../../../../config/sections/mounts";
import { directory, directoryKind } from "../../../ledger/directory";
import type { Item } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import { ledgerOf } from "../../../ledger/ledger";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { mountPoints } from "../../os/mounts";
import type { MountDefinition } from "../../os/service-manager";
import { servicesOf } from "../../os/services";
import type { SystemInputs } from "../settings";
import type { SavedMount } from "./mounted";
import { mountKind } from "./mounted";
import { requireNfsServers } from "./nfs";

/** The part of a node's ledger that holds them all. */
export const MOUNTS = "mounts";

export function definitionOf(mount: Mount): MountDefinition {
  const { path, type, options = [] } = mount;
  const common = { what: deviceOf(mount), where: path };
  if (sortOf(mount) !== "bind")
    return { ...common, type: type ?? (sortOf(mount) === "nfs" ? "nfs" : undefined), options };
  const isStated = options.includes("bind") || options.includes("rbind");
  return { ...common, type: "none", options: isStated ? options : ["bind", ...options] };
}

/** A directory with a mount at or below it is there. To look at it could wait for an NFS server. */
const mountPointKind: typeof directoryKind = {
  ...directoryKind,
  async observe(machine, path, known) {
    if ((await mountPoints(machine)).some((mounted) => isWithin(mounted, path))) return "any";
    await requireNfsServers(machine, [path]);
    return directoryKind.observe(machine, path, known);
  },
};

const mountPoint = (path: string): Item[] => directory(path).map(({ id }) => item(mountPointKind, id, {}));

/** Each mount is an owner of its own, so that it can come and go alone. Without `mount`, the path has none. */
export function mountSubject(path: string, mount?: Mount): Subject<SystemInputs> {
  return {
    name: `${MOUNTS}/${encodeURIComponent(path)}`,
    wanted: ({ facts }) =>
      mount
        ? [...mountPoint(path), ...servicesOf(facts).mounts.files(definitionOf(mount)), item(mountKind, path, mount)]
        : [],
  };
}

export const mountsBeforeK3s: Subject<SystemInputs> = {
  name: `${MOUNTS}/before-k3s`,
  wanted: ({ facts }, { mounts }) =>
    mounts ? servicesOf(facts).mounts.beforeK3s(inMountOrder(mounts).map(({ path }) => path)) : [],
};

export async function savedMounts(machine: Machine): Promise<SavedMount[]> {
  return [...(await ledgerOf(machine)).saved(mountKind).values()];
}

/** Those of the wanted mounts, and of the ones in the ledger that are not wanted. */
export async function mountSubjects(machine: Machine, { mounts = [] }: SystemInputs): Promise<Subject<SystemInputs>[]> {
  const paths = new Set([...mounts, ...(await savedMounts(machine))].map(({ path }) => path));
  const subjectAt = (path: string): Subject<SystemInputs> =>
    mountSubject(
      path,
      mounts.find((mount) => mount.path === path),
    );
  return [...[...paths].map(subjectAt), mountsBeforeK3s];
}
