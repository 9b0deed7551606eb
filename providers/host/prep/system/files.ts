// The user's own files and services.
import { copiedFile, file } from "../../../ledger/file";
import type { Item } from "../../../ledger/kind";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { servicesOf, unit } from "../../os/services";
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

export const files: Subject<WantedSystem> = {
  name: "user-files",
  wanted: (machine, inputs) => fileItems(machine, inputs, false),
};

export const services: Subject<SystemInputs> = {
  name: "user-services",
  wanted: (_machine, { services = [] }) =>
    services.map((name) => unit(name, { masked: false, enabled: true, active: true })),
};
