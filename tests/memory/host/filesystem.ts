// Files, directories and symbolic links, with mode and owner. Paths are absolute.
import { posix } from "node:path";
import { memoized } from "../memo";
import { CommandError } from "../shell/command";

interface Owned {
  mode: number;
  owner: number;
}

export interface File extends Owned {
  type: "file";
  /** A function for what changes without being written, such as a table under /proc. */
  content: string | (() => string);
  /** Takes what is written, in place of `content`. */
  device?: (bytes: string) => void;
}

export interface Directory extends Owned {
  type: "directory";
  entries: Map<string, Inode>;
}

export type Inode = File | Directory | (Owned & { type: "link"; target: string });

interface Place {
  realPath: string;
  name: string;
  /** Absent when a directory on the way is missing. */
  parent?: Directory;
  inode?: Inode;
}

const MOST_LINKS = 40;

const namesIn = memoized(10_000, (path) => {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  return { names, plainPath: names.map((name) => `/${name}`).join("") };
});

export const newDirectory = (mode = 0o755): Directory => ({ type: "directory", mode, owner: 0, entries: new Map() });
export const contentOf = ({ content }: File): string => (typeof content === "string" ? content : content());
export const noSuchFile = (path: string): Error => new CommandError(`${path}: No such file or directory`);

/** A file that changes without being written is copied as it reads now, and its owner must make it live again. */
export function copyOf<T extends Inode>(inode: T): T {
  if (inode.type === "file") return { ...inode, content: contentOf(inode) };
  if (inode.type === "link") return { ...inode };
  const entries = new Map<string, Inode>();
  for (const [name, entry] of inode.entries) entries.set(name, copyOf(entry));
  return { ...inode, entries };
}

export class Filesystem {
  readonly #root: Directory;

  /** Empty, or a copy. */
  constructor(original?: Filesystem) {
    this.#root = original ? copyOf(original.#root) : newDirectory();
  }

  #find(path: string, followsLast: boolean, links = 0): Place {
    if (path === "" || links > MOST_LINKS) return { realPath: path, name: "" };
    const { names, plainPath } = namesIn(path);
    let parent: Directory | undefined;
    let inode: Inode | undefined = this.#root;
    let depth = 0;
    for (const name of names) {
      parent = inode?.type === "directory" ? inode : undefined;
      inode = parent?.entries.get(name);
      depth++;
      const link = inode?.type === "link" && (followsLast || depth < names.length) ? inode.target : undefined;
      if (link === undefined && name !== "..") continue;
      const target = posix.resolve("/", ...names.slice(0, depth - 1), link ?? name);
      return this.#find([target, ...names.slice(depth)].join("/"), followsLast, links + 1);
    }
    return { realPath: plainPath, name: names.at(-1) ?? "", parent, inode };
  }

  stat(path: string): Inode | undefined {
    return this.#find(path, true).inode;
  }

  lstat(path: string): Inode | undefined {
    return this.#find(path, false).inode;
  }

  realPath(path: string): string {
    return this.#find(path, true).realPath || "/";
  }

  /** Sorted, and empty for anything but a directory. */
  list(path: string): string[] {
    const inode = this.stat(path);
    return inode?.type === "directory" ? [...inode.entries.keys()].sort() : [];
  }

  read(path: string): string {
    const inode = this.stat(path);
    if (inode?.type === "file") return contentOf(inode);
    throw inode ? new CommandError(`${path}: Is a directory`) : noSuchFile(path);
  }

  readIfThere(path: string): string | undefined {
    const inode = this.stat(path);
    return inode?.type === "file" ? contentOf(inode) : undefined;
  }

  /** Gives the function that writes. As with a shell's redirection, the directory must exist. */
  openForWriting(path: string, mode: number, appending = false): (bytes: string) => void {
    const { realPath, inode } = this.#find(path, true);
    if (inode && inode.type !== "file") throw new CommandError(`${path}: Is a directory`);
    const file: File = inode ?? { type: "file", mode, owner: 0, content: "" };
    if (file.device) return file.device;
    if (!inode) this.attach(realPath, file);
    if (!appending) file.content = "";
    return (bytes) => void (file.content = contentOf(file) + bytes);
  }

  /** Gives an inode this name, in place of whatever had it. */
  attach(path: string, inode: Inode): void {
    const { parent, name } = this.#find(path, false);
    if (!parent) throw noSuchFile(path);
    parent.entries.set(name, inode);
  }

  /** Takes everything below it along, and minds no absence. */
  remove(path: string): void {
    const { parent, name } = this.#find(path, false);
    parent?.entries.delete(name);
  }

  rename(from: string, to: string): void {
    const inode = this.lstat(from);
    if (!inode) throw noSuchFile(from);
    this.attach(to, inode);
    this.remove(from);
  }

  makeDirectories(path: string, mode = 0o755, parentsMode = mode): void {
    if (this.stat(path)?.type === "directory") return;
    if (this.lstat(path)) throw new CommandError(`${path}: File exists`);
    this.makeDirectories(posix.dirname(path), parentsMode);
    this.attach(path, newDirectory(mode));
  }

  /** Writes a file, and the directories above it. Without a mode, it keeps its own or gets 644. */
  put(path: string, content: File["content"], mode?: number): File {
    this.makeDirectories(posix.dirname(path));
    const { realPath, inode } = this.#find(path, true);
    const file: File = { type: "file", mode: mode ?? inode?.mode ?? 0o644, owner: inode?.owner ?? 0, content };
    this.attach(realPath, file);
    return file;
  }

  link(target: string, path: string): void {
    this.attach(path, { type: "link", mode: 0o777, owner: 0, target });
  }

  /** Every inode below a directory, with its path. */
  *walk(path = "", directory = this.stat(path || "/")): Generator<[string, Inode]> {
    if (directory?.type !== "directory") return;
    for (const [name, inode] of directory.entries) {
      yield [`${path}/${name}`, inode];
      if (inode.type === "directory") yield* this.walk(`${path}/${name}`, inode);
    }
  }
}
