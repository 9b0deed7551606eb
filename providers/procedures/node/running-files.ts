// Copies of the files that k3s runs with, kept on the node while it restarts, so that going back needs no state.
import type { Release } from "../../host/artifacts/release";
import { stagedPath, STAGING_DIRECTORY } from "../../host/artifacts/stage";
import { imagesPath, pathsOf } from "../../host/k3s/paths";
import type { InstallInputs } from "../../host/k3s/settings";
import { dataDirOf } from "../../host/k3s/settings";
import type { RunningFiles } from "../../host/k3s/state";
import { installedVersion, installOwner } from "../../host/k3s/state";
import { fileKind } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { lines, sh } from "../../ssh/shell";

/** Images are imported already, and too large to copy. */
const isImageArchive = (path: string, dataDir: string): boolean => path.startsWith(imagesPath(dataDir, ""));

/** Whether a rollback replaces this item by what was kept. Links are the same for every release. */
export function isRolledBack({ kind, id, want }: Item, dataDir: string): boolean {
  return kind === fileKind && !Object.hasOwn(want as object, "link") && !isImageArchive(id, dataDir);
}

export async function keepRunningFiles(
  machine: Machine,
  inputs: InstallInputs,
  next: Release,
  stamp: string,
): Promise<RunningFiles> {
  const owner = installOwner(inputs.node, "files");
  const entries = (await ledgerOf(machine)).entries.filter(
    ({ kind, id, owners }) =>
      kind === fileKind.name && owners.includes(owner) && !isImageArchive(id, dataDirOf(inputs)),
  );
  const [version, found] = await Promise.all([
    installedVersion(machine),
    Promise.all(entries.map(async (entry) => ({ entry, ...(await fileKind.observe(machine, entry.id, {})) }))),
  ]);

  const files: RunningFiles["files"] = {};
  for (const { entry, identity, modeAndOwner } of found) {
    const [mode] = modeAndOwner?.split(" ") ?? [];
    const { reload, exclusive } = fileKind.saved.parse(entry.saved);
    if (mode) files[entry.id] = { sha256: identity, mode, reload, exclusive };
  }
  const copies = Object.entries(files)
    .filter(([, { sha256 }]) => sha256 !== next.binary.sha256)
    .map(([path, { sha256 }]) => sh`cp ${path} ${stagedPath(sha256)}`);
  await machine.run("keeping the running files", lines(sh`mkdir -p ${STAGING_DIRECTORY}`, ...copies));
  return { stamp, version, files };
}

/** For a restart that was cut off: if that one did not change the binary, it made no copy of it. */
export async function keepRunningBinary(machine: Machine, { files }: RunningFiles, next: Release): Promise<void> {
  const { binary } = pathsOf(machine.facts);
  const sha256 = files[binary]?.sha256 ?? next.binary.sha256;
  if (sha256 === next.binary.sha256) return;
  const kept = stagedPath(sha256);
  const keep = sh`[ -f ${kept} ] || [ ! -f ${binary} ] || { mkdir -p ${STAGING_DIRECTORY}; cp ${binary} ${kept}.partial; mv ${kept}.partial ${kept}; }`;
  await machine.run("keeping the running binary", keep);
}
