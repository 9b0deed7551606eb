// The user's own files and services.
import { copiedFile, file, fileKind } from "../../../ledger/file";
import type { Item } from "../../../ledger/kind";
import { ledgerOf } from "../../../ledger/ledger";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { servicesOf, unit } from "../../os/services";
import { requireNfsServers } from "../mounts/nfs";
import type { SystemInputs, WantedSystem } from "../settings";

const FOR_PACKAGE_MANAGER = /^\/(etc\/(apt|dnf|yum|zypp|pacman|pki\/rpm-gpg)\b|usr\/share\/keyrings\/)/;

function fileItems(machine: Machine, { files = {}, contents }: WantedSystem, forPackageManager: boolean): Item[] {
  return Object.entries(files).flatMap(([path, { sha256, mode }]) => {
    if (FOR_PACKAGE_MANAGER.test(path) !== forPackageManager) return [];
    const options = { mode, reload: servicesOf(machine.facts).commands.reloadFor(path) };
    const content = contents?.[path];
    // A refresh has only the hash, and only compares.
    if (content === undefined) return copiedFile(path, { copyOf: path, sha256 }, options);
    return file(path, Buffer.from(content, "base64"), options);
  });
}

/** Repositories and their keys come before the packages. Other files come after, so that they replace a package's own. */
export const repositoryFiles: Subject<WantedSystem> = {
  name: "repository-files",
  wanted: (machine, inputs) => fileItems(machine, inputs, true),
};

/** Fails unless the files that were written before, and `more`, can be looked at. */
export async function requireFilesInReach(machine: Machine, more: string[] = []): Promise<void> {
  await requireNfsServers(machine, [...more, ...(await ledgerOf(machine)).saved(fileKind).keys()]);
}

export const files: Subject<WantedSystem> = {
  name: "user-files",
  async wanted(machine, inputs) {
    await requireFilesInReach(machine, Object.keys(inputs.files ?? {}));
    return fileItems(machine, inputs, false);
  },
};

export const services: Subject<SystemInputs> = {
  name: "user-services",
  wanted: (_machine, { services = [] }) =>
    services.map((name) => unit(name, { masked: false, enabled: true, active: true })),
};
