// Why something cannot be mounted safely, by a look at its source and at the place where it goes.
import { posix } from "node:path";
import type { Mount } from "../../../../config/sections/mounts";
import { deviceOf, isWithin, sortOf } from "../../../../config/sections/mounts";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import { mountPoints, unescapeOctal } from "../../os/mounts";
import * as portable from "../../os/portable";
import { servicesOf } from "../../os/services";
import { isBlank } from "./mounted";
import { requireNfsServers } from "./nfs";

async function diskRefusal(machine: Machine, mount: Mount, mayFormat: boolean): Promise<string | undefined> {
  const { path, source, type, format } = mount;
  const device = deviceOf(mount);
  const [exists, blank, filesystem] = await Promise.all([
    machine.holds(`looking for ${source}`, sh`[ -b ${device} ]`),
    machine.holds(`looking for signatures on ${source}`, sh`[ -b ${device} ] && ${isBlank(device)}`),
    machine
      .ask(`looking for a filesystem on ${source}`, sh`blkid -p -u filesystem -o value -s TYPE ${device}`)
      .then((found) => found.trim()),
  ]);
  if (!exists) return `there is no disk ${source} to mount at ${path}. \`lsblk -f\` lists the machine's disks.`;
  if (blank && !mayFormat)
    return `${source} is blank, but ${path} held k3s's data. Remove the node, run \`pulumi up\`, and add it again.`;
  if (blank)
    return format
      ? undefined
      : `${source} has no filesystem. To make one, give the mount of ${path} a type and format: true.`;
  if (!filesystem)
    return `${source} has no filesystem, and is not blank, so it is never formatted. \`wipefs ${device}\` shows what it holds.`;
  if (format && filesystem !== type)
    return `${source} holds ${filesystem}, not ${type}, and is never formatted again. Give the mount of ${path} that type.`;
  return undefined;
}

/** `others` are the machine's wanted mounts. A directory on one of those is made when it is first bound. */
export async function sourceRefusal(
  machine: Machine,
  mount: Mount,
  others: Mount[],
  mayFormat: boolean,
): Promise<string | undefined> {
  const { path, source } = mount;
  if (sortOf(mount) === "disk") return diskRefusal(machine, mount, mayFormat);
  if (sortOf(mount) === "nfs" || others.some((other) => isWithin(source, other.path))) return undefined;
  const exists = await machine.holds(`looking for ${source}`, sh`[ -d ${source} ]`);
  return exists ? undefined : `there is no directory ${source} to bind at ${path}.`;
}

export async function fstabTargets(machine: Machine): Promise<string[]> {
  const fstab = await machine.ask("reading fstab", sh`cat /etc/fstab`);
  return [...fstab.matchAll(/^[ \t]*[^#\s]\S*[ \t]+(\/\S*)/gm)].map(([, target = ""]) =>
    posix.resolve(unescapeOctal(target)),
  );
}

/** For a path that is not ours yet: what else would mount something there at boot. */
export async function definitionRefusal(machine: Machine, { path }: Mount): Promise<string | undefined> {
  const definition = servicesOf(machine.facts).mounts.definitionOf(path);
  const [targets, isDefined] = await Promise.all([
    fstabTargets(machine),
    machine.holds(`looking for ${definition}`, sh`[ -e ${definition} ]`),
  ]);
  const inFstab = targets.includes(path);
  if (!inFstab && !isDefined) return undefined;
  return `${inFstab ? "/etc/fstab" : definition} already has a mount at ${path}. Remove it there, or from k3s:prep.mounts. It may stay mounted meanwhile.`;
}

/** For a path where nothing is mounted. An empty directory is no data, unless `mayBeVolume`: a pod may be using it. */
export async function hidingRefusal(
  machine: Machine,
  { path, source }: Mount,
  mayBeVolume = false,
): Promise<string | undefined> {
  const filter = mayBeVolume ? sh`-mindepth 1` : sh`! -type d`;
  const below = (await mountPoints(machine)).find((other) => isWithin(other, path));
  if (below) return `mounting ${source} at ${path} would hide the mount at ${below}. Unmount that first.`;
  // systemd itself looks at both, and would stand still.
  await requireNfsServers(machine, sortOf({ source }) === "bind" ? [path, source] : [path]);
  const [realPath, content] = await Promise.all([
    machine.run(`resolving ${path}`, portable.realPath(path)),
    machine.run(`looking into ${path}`, sh`[ ! -e ${path} ] || find ${path} ${filter} -print -quit`),
  ]);
  if (realPath !== `${path}\n`) return `${path} leads through a symbolic link. Mount at ${realPath.trim()} instead.`;
  if (!content) return undefined;
  return (
    `mounting ${source} at ${path} would hide ${content.trim()}. ` +
    `Move the files away first, or copy them to ${source} and mount it there yourself.`
  );
}
