// A machine's second disk, and what is mounted until it is switched off.
import { CommandError, NotModelled } from "../shell/command";
import type { Directory, Filesystem } from "./filesystem";

/** It holds an ext4 filesystem. */
export const DISK = { device: "/dev/vdb", byLabel: "/dev/disk/by-label/data" };

interface Mount {
  path: string;
  source: string;
  options: string[];
  /** What the path held before. */
  hidden: Directory;
}

export class Mounts {
  readonly #mounts: Mount[] = [];

  constructor(
    private readonly files: Filesystem,
    /** The root of the second disk's filesystem. */
    readonly disk: Directory,
  ) {}

  get paths(): string[] {
    return this.#mounts.map(({ path }) => path);
  }

  /** As /proc/self/mountinfo. */
  get table(): string {
    const lines = this.#mounts.map(({ path, source, options }, index) => {
      const flags = options.filter((option) => option !== "bind" && option !== "nofail" && option !== "rw");
      const times = flags.some((flag) => flag.endsWith("atime")) ? [] : ["relatime"];
      return `${index + 22} 21 254:1 / ${path} ${["rw", ...flags, ...times].join()} shared:1 - ext4 ${source} rw\n`;
    });
    return `21 1 254:1 / / rw,relatime shared:1 - ext4 /dev/vda1 rw\n${lines.join("")}`;
  }

  mount(source: string, path: string, options: string[]): void {
    const { files } = this;
    if (options.includes("ro")) throw new NotModelled("a read-only mount");
    const isDisk = files.realPath(source) === DISK.device;
    const root = isDisk ? this.disk : files.stat(source);
    if (root?.type !== "directory") throw new CommandError(`mount: ${path}: special device ${source} does not exist.`);
    files.makeDirectories(path);
    const hidden = files.stat(path) as Directory;
    this.#mounts.push({ path, source: isDisk ? DISK.device : "/dev/vda1", options, hidden });
    files.attach(path, root);
  }

  remount(path: string, options: string[]): void {
    this.#at(path).options = options;
  }

  unmount(path: string): void {
    const mount = this.#at(path);
    if (this.paths.some((other) => other.startsWith(`${path}/`))) throw new CommandError(`${path}: target is busy.`);
    this.files.attach(path, mount.hidden);
    this.#mounts.splice(this.#mounts.indexOf(mount), 1);
  }

  unmountAll(): void {
    for (const path of this.paths.reverse()) this.unmount(path);
  }

  #at(path: string): Mount {
    const mount = this.#mounts.findLast((each) => each.path === path);
    if (!mount) throw new CommandError(`${path}: not mounted.`);
    return mount;
  }
}
