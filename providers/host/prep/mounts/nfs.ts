// Any look at a path on NFS waits for as long as the server is gone, so the server is asked first, with a time limit.
import { sortOf } from "../../../../config/sections/mounts";
import { Failure } from "../../../common/report";
import { ledgerOf } from "../../../ledger/ledger";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import { isNfs, mountHolding, mountTable } from "../../os/mounts";
import { mountKind } from "./mounted";

const ANSWER_SECONDS = 15;

/** Fails if one of the paths is on a server that does not answer. It costs nothing without NFS in `prep.mounts`. */
export async function requireNfsServers(machine: Machine, paths: string[]): Promise<void> {
  const saved = [...(await ledgerOf(machine)).saved(mountKind).values()];
  if (paths.length === 0 || !saved.some((mount) => sortOf(mount) === "nfs")) return;

  const table = await mountTable(machine);
  for (const [mount, [path]] of Map.groupBy(paths, (each) => mountHolding(each, table))) {
    if (!mount || !isNfs(mount)) continue;
    // Unlike a file's attributes, the free space is never cached.
    const ask = sh`timeout -s KILL ${ANSWER_SECONDS} stat -f ${mount.path} >/dev/null`;
    if (await machine.holds(`asking for ${mount.source}`, ask)) continue;
    throw new Failure(
      `${machine.name}: ${path} is on ${mount.source}, which does not answer. ` +
        `Bring that server back. If it is gone for good, run \`umount -l ${mount.path}\` there.`,
    );
  }
}
