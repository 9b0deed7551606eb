// The user's own files and services.
import { copiedFile, file } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { unit } from "../../ledger/unit";
import type { Subject } from "../../on-node";
import type { SystemInputs } from "./inputs";

const FOR_PACKAGE_MANAGER = /^\/(etc\/(apt|dnf|yum|zypp|pacman|pki\/rpm-gpg)\b|usr\/share\/keyrings\/)/;

function fileItems({ files = {}, __contents }: SystemInputs, forPackageManager: boolean): Item[] {
  return Object.entries(files).flatMap(([path, { sha256, mode }]) => {
    if (FOR_PACKAGE_MANAGER.test(path) !== forPackageManager) return [];
    const options = { mode, reload: path.includes("/systemd/system/") ? ["systemctl", "daemon-reload"] : undefined };
    const content = __contents?.[path];
    // A refresh has only the hash, and only compares.
    if (content === undefined) return copiedFile(path, { copyOf: path, sha256 }, options);
    return file(path, Buffer.from(content, "base64"), options);
  });
}

/** Repositories and their keys come before the packages. Other files come after, so that they replace a package's own. */
export const repositoryFiles: Subject<SystemInputs> = {
  name: "repository-files",
  wanted: (_machine, inputs) => fileItems(inputs, true),
};

export const files: Subject<SystemInputs> = {
  name: "user-files",
  wanted: (_machine, inputs) => fileItems(inputs, false),
};

export const services: Subject<SystemInputs> = {
  name: "user-services",
  wanted: (_machine, { services = [] }) =>
    services.map((name) => unit(name, { masked: false, enabled: true, active: true })),
};
