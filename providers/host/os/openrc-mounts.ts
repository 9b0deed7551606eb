// Mounts under OpenRC: a script for each, run late in the boot and before every start of k3s. fstab is left alone.
import { file, HEADER } from "../../ledger/file";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { isMounted } from "./mounts";
import type { MountDefinition, ServiceManager } from "./service-manager";

export const LOCAL_SCRIPTS = "/etc/local.d";
const OURS = { mode: "0755", exclusive: true };
const MOUNT_SECONDS = 90;

const definitionOf = (path: string): string => `/etc/k3s-pulumi/mounts/${encodeURIComponent(path.slice(1))}`;
const scriptFile = (script: Script): string => `#!/bin/sh -e\n${HEADER}${script.toString()}\n`;

/** The lock is for the boot, when it is run twice at once. BusyBox gives a bind mount its options only in a remount. */
export function renderMountScript({ what, where, type, options }: MountDefinition): string {
  const isBind = type === "none";
  const flags = [...(type ? ["-t", type] : []), ...(options.length > 0 ? ["-o", options.join(",")] : [])];
  const ofBind = options.filter((option) => !/^r?bind$/.test(option));
  return scriptFile(
    lines(
      sh`exec 8<"$0"; flock 8`,
      sh`if ${isMounted(where)}; then exit; fi`,
      sh`mkdir -p ${where} ${isBind ? what : []}`,
      sh`timeout -s KILL ${MOUNT_SECONDS} mount ${flags} ${what} ${where} 8<&-`,
      isBind && ofBind.length > 0 && sh`mount -o ${["remount", "bind", ...ofBind].join(",")} ${what} ${where}`,
    ),
  );
}

export const openrcMounts: ServiceManager["mounts"] = {
  definitionOf,
  files: (mount) => file(definitionOf(mount.where), renderMountScript(mount), OURS),

  // The first failure ends it, since a later mount may rest on that one.
  beforeK3s: (paths) =>
    file(
      `${LOCAL_SCRIPTS}/k3s-pulumi-mounts.start`,
      scriptFile(lines(...paths.map((path) => sh`${definitionOf(path)}`))),
      OURS,
    ),

  mount: (path) => sh`${definitionOf(path)}`,
  forget: () => sh`:`,
};
