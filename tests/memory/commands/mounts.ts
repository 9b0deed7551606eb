// Programs that mount, and that look at disks.
import { DISK } from "../host/mounts";
import type { Call, Command } from "../shell/command";
import { CommandError, NotModelled, Options } from "../shell/command";

/** The second disk is the only one to look at, and it is never blank. */
function ofDisk(answer: string): Command {
  return ({ args, host, out }: Call) => {
    if (host.files.realPath(args.at(-1) ?? "") !== DISK.device) throw new CommandError("No such file or directory");
    out(answer);
  };
}

const mount: Command = ({ args, host }) => {
  const options = new Options("mount", args, "o=");
  const [how, ...flags] = (options.get("o") ?? "").split(",");
  if (how !== "remount") throw new NotModelled(`mount ${args.join(" ")}`);
  host.mounts.remount(options.operands.at(-1) ?? "", flags);
};

const umount: Command = ({ args, host }) => {
  const options = new Options("umount", args, "c i l");
  const [path = ""] = options.operands;
  const isInUse = host.network.processOn(host)?.dataDir.startsWith(`${path}/`);
  if (isInUse && !options.has("l")) throw new CommandError(`${path}: target is busy.`);
  host.mounts.unmount(path);
};

export const mountCommands = {
  lsblk: ofDisk("vdb\n"),
  blkid: ofDisk("ext4\n"),
  wipefs: ofDisk("vdb 0x438 ext4\n"),
  mount,
  umount,
};
