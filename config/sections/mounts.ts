// The entries of `prep.mounts`, and how they depend on each other.
import { DEFAULT_DATA_DIRECTORY } from "../k3s-conventions";
import { absolutePath, bool, listOf, matching, option, section, text } from "../values";

export interface Mount {
  path: string;
  source: string;
  type?: string;
  options?: string[];
  format?: boolean;
}

/** The filesystems that can be made, with the Debian package that makes each. */
export const FORMATTERS: Record<string, string> = { ext4: "e2fsprogs", xfs: "xfsprogs", btrfs: "btrfs-progs" };

const TAG = /^(LABEL|UUID|PARTLABEL|PARTUUID)=(.+)$/;
const NFS_EXPORT = /^(\[[\da-f:.]+\]|\w[\w.-]*):\//i;

export function sortOf({ source }: Pick<Mount, "source">): "disk" | "nfs" | "bind" {
  if (TAG.test(source) || source.startsWith("/dev/")) return "disk";
  return source.startsWith("/") ? "bind" : "nfs";
}

/** The source as a path, for which a boot can wait. udev writes most punctuation in a label as `\x20`. */
export function deviceOf({ source }: Pick<Mount, "source">): string {
  const [, tag, value] = TAG.exec(source) ?? [];
  if (!tag || !value) return source;
  const encoded = value.replace(/[^\w#+.:=@\u0080-\uffff-]/g, (sign) => `\\x${sign.charCodeAt(0).toString(16)}`);
  return `/dev/disk/by-${tag.toLowerCase()}/${encoded}`;
}

export const isWithin = (path: string, directory: string): boolean => `${path}/`.startsWith(`${directory}/`);

/** Whether `other` must be mounted first: `mount` is below it, or binds a directory on it. */
export function restsOn(mount: Mount, other: Mount): boolean {
  if (mount.path === other.path) return false;
  return isWithin(mount.path, other.path) || (sortOf(mount) === "bind" && isWithin(mount.source, other.path));
}

/** Each after those that it rests on. Mounts that rest on each other are left out. */
export function inMountOrder<M extends Mount>(mounts: M[]): M[] {
  const first = mounts.filter((mount) => !mounts.some((other) => restsOn(mount, other)));
  return first.length === 0 ? [] : [...first, ...inMountOrder(mounts.filter((mount) => !first.includes(mount)))];
}

/** Whether k3s or its kubelet keeps its own state there. `storage` has only the pods' volumes. */
export function holdsK3sData(path: string, dataDir = DEFAULT_DATA_DIRECTORY): boolean {
  if (isWithin(path, `${dataDir}/storage`)) return false;
  return [dataDir, "/var/lib/kubelet"].some((directory) => isWithin(path, directory) || isWithin(directory, path));
}

/** A unit file can hold neither. */
const plain = text
  .transform((value) => value.trim().replace(/(?<=[^:/])\/+$/, ""))
  .refine((value) => !/[\\\p{Cc}]|\s$/u.test(value), {
    error: "must not contain a backslash or a line break, or end in a space",
    abort: true,
  });

/** The boot, sshd or the ledger would wait for a mount at one of these, or below one of the first. */
const SYSTEM_TREES =
  /^\/(bin|boot|dev|efi|etc|lib\w*|proc|run|sbin|sys|usr|var\/(run|lib\/(k3s-pulumi|systemd)))(\/|$)/;
const SYSTEM_DIRECTORIES = /^\/(home|root|tmp|var|var\/(lib|log|log\/journal|tmp))$/;

const mountPoint = plain
  .pipe(absolutePath)
  .refine(
    (path) => !SYSTEM_TREES.test(path) && !SYSTEM_DIRECTORIES.test(path),
    "belongs to the operating system, which could not start without it; choose another path",
  )
  .refine(
    (path) => encodeURIComponent(path).replace(/%..|[^\w.]/g, "1234").length <= 220,
    "is too long to name a mount unit",
  );

const source = plain
  .transform((value) =>
    value.replace(
      /^(label|uuid|partlabel|partuuid)=("?)(.*)\2$/i,
      (_all, tag: string, _quote, name: string) => `${tag.toUpperCase()}=${name}`,
    ),
  )
  .refine(
    (value) => TAG.test(value) || NFS_EXPORT.test(value) || absolutePath.safeParse(value).success,
    "must be a disk (LABEL=data, UUID=… or /dev/…), an NFS export (server:/path), or a directory to bind",
  );

const WHEN_TO_MOUNT = /^(noauto|bg|remount|move|x-systemd\..*)$/;
const IMPLIED = new Set(["", "defaults", "auto", "nofail"]);

const options = listOf(text)
  .transform((items) =>
    items
      .flatMap((item) => item.split(","))
      .map((item) => item.trim())
      .filter((item) => !IMPLIED.has(item)),
  )
  .refine(
    (items) => items.every((item) => /^[^\s\\\p{Cc}]+$/u.test(item)),
    "must be options such as noatime, with no spaces or backslashes",
  )
  .refine(
    (items) => !items.some((item) => WHEN_TO_MOUNT.test(item)),
    "must not have noauto, bg, remount, move or x-systemd options, because the mount has to be in place before k3s starts",
  );

function typeMistake({ source, type, options = [] }: Mount): string | false {
  const sort = sortOf({ source });
  const isBind = type === "none" || type === "bind" || options.includes("bind") || options.includes("rbind");
  const stated = isBind ? "bind" : type && (/^nfs4?$/.test(type) ? "nfs" : "disk");
  const names = { disk: "a disk", nfs: "an NFS export", bind: "a directory to bind" };
  return Boolean(stated) && stated !== sort && `does not fit the source, which is ${names[sort]}`;
}

function formatMistake({ source, type = "", format }: Mount): string | false {
  if (!format) return false;
  if (sortOf({ source }) !== "disk") return "is only for a disk; remove it";
  if (/^\/dev\/disk\/by-(label|uuid)\//.test(deviceOf({ source })))
    return "needs a source that a blank disk has, such as /dev/disk/by-id/… or PARTLABEL=…";
  return !Object.hasOwn(FORMATTERS, type) && `needs a type: ${Object.keys(FORMATTERS).join(", ")}`;
}

export const mount = section(
  {
    path: option(mountPoint, "free", "Where to mount it. The directory is created, and must hold no files."),
    source: option(
      source,
      "free",
      "A disk (`LABEL=`, `UUID=`, `PARTLABEL=`, `PARTUUID=` or `/dev/…`), an NFS export (`server:/path`), or a directory to bind.",
    ),
    type: option(
      matching(/^\w[\w.]*$/, "a filesystem type such as ext4").optional(),
      "free",
      "The filesystem's type. By default, it is detected.",
    ),
    options: option(options.optional(), "free", "Mount options, as in fstab."),
    format: option(
      bool.default(false),
      "free",
      "Allows making a filesystem of this `type` on the disk, if the disk is blank.",
    ),
  },
  { src: "use source", device: "use source", fstype: "use type", opts: "use options" },
).superRefine((given, context) => {
  const bindsItself = sortOf(given) === "bind" && isWithin(given.source, given.path);
  const mistakes = {
    source: bindsItself && "is at or below path, where the mount would hide it",
    type: typeMistake(given),
    format: formatMistake(given),
  };
  for (const [key, message] of Object.entries(mistakes))
    if (message) context.addIssue({ code: "custom", path: [key], message });
});
