// Mounts as systemd units. A unit of its own, unlike a line in fstab, can never break the boot by a typing error.
import { file, HEADER, symlink } from "../../ledger/file";
import { sh } from "../../ssh/shell";
import type { MountDefinition, ServiceManager } from "./service-manager";

const UNITS = "/etc/systemd/system";
const OURS = { exclusive: true, reload: ["systemctl", "daemon-reload"] };

/** As `systemd-escape --path --suffix=mount` gives it. */
export function mountUnitOf(path: string): string {
  const escape = (sign: string): string => Buffer.from(sign).toString("hex").replace(/../g, "\\x$&");
  return `${path
    .slice(1)
    .replace(/^\.|[^\w:./]/gu, escape)
    .replaceAll("/", "-")}.mount`;
}

/** With `nofail`, neither local-fs.target nor remote-fs.target waits for it, and so neither does sshd. */
export function renderMountUnit({ what, where, type, options }: MountDefinition): string {
  const settings = [
    `What=${what}`,
    `Where=${where}`,
    ...(type ? [`Type=${type}`] : []),
    `Options=${[...options, "nofail"].join(",")}`,
  ];
  return `${HEADER}[Mount]\n${settings.join("\n").replaceAll("%", "%%")}\n`;
}

/** After a failed `Requires=`, k3s would stay down. This way it tries again, until a late NFS server or disk is there. */
export function renderMountsBeforeK3s(paths: string[]): string {
  const units = paths.map(mountUnitOf).join(" ");
  const start = `/bin/systemctl start -- ${units.replaceAll("\\", "\\\\")}`;
  return `${HEADER}[Unit]\nAfter=${units}\n\n[Service]\nExecStartPre=${start}\n`;
}

const definitionOf = (path: string): string => `${UNITS}/${mountUnitOf(path)}`;

export const systemdMounts: ServiceManager["mounts"] = {
  definitionOf,

  files: (mount) => [
    ...file(definitionOf(mount.where), renderMountUnit(mount), OURS),
    ...symlink(`${UNITS}/multi-user.target.wants/${mountUnitOf(mount.where)}`, definitionOf(mount.where), {
      exclusive: true,
    }),
  ],

  beforeK3s: (paths) =>
    ["k3s", "k3s-agent"].flatMap((name) =>
      file(`${UNITS}/${name}.service.d/k3s-pulumi-mounts.conf`, renderMountsBeforeK3s(paths), OURS),
    ),

  // The reload is for a run that was cut off between writing the unit and loading it.
  mount: (path) => sh`case $(systemctl show -p LoadState,NeedDaemonReload -- ${mountUnitOf(path)}) in
  *=not-found* | *=yes*) systemctl daemon-reload ;;
esac
since=$(date +%s)
systemctl start -- ${mountUnitOf(path)} || { journalctl -q -o cat -n 8 --since "@$since" -u ${mountUnitOf(path)} >&2; exit 1; }`,

  forget: (path) => sh`systemctl reset-failed -- ${mountUnitOf(path)} 2>/dev/null || :`,
};
