// Programs that make, move and describe files.
import { posix } from "node:path";
import type { Inode } from "../host/filesystem";
import { contentOf, newDirectory, noSuchFile } from "../host/filesystem";
import type { Call, Command } from "../shell/command";
import { CommandError, NotModelled, Options } from "../shell/command";

function octal(mode: string): number {
  if (!/^[0-7]{3,4}$/.test(mode)) throw new NotModelled(`the mode ${mode}`);
  return Number.parseInt(mode, 8);
}

function existing({ host, path }: Call, name: string, follows = true): Inode {
  const inode = follows ? host.files.stat(path(name)) : host.files.lstat(path(name));
  if (!inode) throw noSuchFile(name);
  return inode;
}

/** The source and the destination of `cp` or `mv`. A directory as the destination takes the source in. */
function route({ host, path }: Call, options: Options): [string, string] {
  const [from = "", to = "", ...more] = options.operands.map(path);
  if (more.length > 0) throw new NotModelled("copying or moving several files at once");
  const isInto = !options.has("T") && host.files.stat(to)?.type === "directory";
  return [from, isInto ? `${to}/${posix.basename(from)}` : to];
}

const mkdir: Command = ({ args, host: { files }, path, umask }) => {
  const options = new Options("mkdir", args, "p m=");
  const usual = 0o777 & ~umask;
  const mode = options.has("m") ? octal(options.get("m") ?? "") : usual;
  for (const target of options.operands.map(path)) {
    if (options.has("p")) files.makeDirectories(target, mode, usual);
    else if (files.lstat(target)) throw new CommandError(`${target}: File exists`);
    else files.attach(target, newDirectory(mode));
  }
};

/** A script that would delete across a mount point fails its test, with or without `--one-file-system`. */
function requireNoMountIn({ host }: Call, path: string): void {
  const mount = host.mounts.paths.find((each) => `${each}/`.startsWith(`${path}/`));
  if (mount) throw new NotModelled(`removing ${path}, with ${mount} mounted`);
}

const rmdir: Command = (call) => {
  for (const name of new Options("rmdir", call.args, "").operands) {
    const inode = existing(call, name, false);
    if (inode.type !== "directory") throw new CommandError(`${name}: Not a directory`);
    if (call.host.mounts.paths.includes(call.path(name))) throw new CommandError(`${name}: Device or resource busy`);
    if (inode.entries.size > 0) throw new CommandError(`${name}: Directory not empty`);
    call.host.files.remove(call.path(name));
  }
};

const rm: Command = (call) => {
  const { args, path, out } = call;
  const { files } = call.host;
  const options = new Options("rm", args, "f r one-file-system version");
  if (options.has("version")) return out("rm (GNU coreutils) 9.1\n");
  for (const target of options.operands.map(path)) {
    const inode = files.lstat(target);
    if (!inode && !options.has("f")) throw noSuchFile(target);
    if (inode?.type === "directory" && !options.has("r")) throw new CommandError(`${target}: Is a directory`);
    requireNoMountIn(call, target);
    files.remove(target);
  }
};

const mv: Command = (call) => {
  const [from, to] = route(call, new Options("mv", call.args, "f T"));
  if (call.host.files.lstat(to)?.type === "directory") throw new CommandError(`cannot overwrite directory '${to}'`);
  call.host.files.rename(from, to);
};

const cp: Command = (call) => {
  const { files } = call.host;
  const options = new Options("cp", call.args, "a");
  const [from, to] = route(call, options);
  const inode = existing(call, from, !options.has("a"));
  if (inode.type === "directory") throw new NotModelled("copying a directory");
  if (inode.type === "link") return files.attach(to, { ...inode });
  if (options.has("a")) return files.attach(to, { ...inode, content: contentOf(inode) });
  files.openForWriting(to, inode.mode & ~call.umask)(contentOf(inode));
};

const ln: Command = ({ args, host: { files }, path }) => {
  const options = new Options("ln", args, "s");
  const [target = "", name = ""] = options.operands;
  if (!options.has("s")) throw new NotModelled("hard links");
  if (files.lstat(path(name))) throw new CommandError(`${name}: File exists`);
  files.link(target, path(name));
};

const readlink: Command = ({ args, host: { files }, path, out }) => {
  const options = new Options("readlink", args, "m");
  const name = path(options.operands[0] ?? "");
  if (options.has("m")) return out(`${files.realPath(name)}\n`);
  const inode = files.lstat(name);
  return inode?.type === "link" ? out(`${inode.target}\n`) : 1;
};

const stat: Command = (call) => {
  if (call.args.slice(0, 3).join() === "-f,-c,%a %S")
    return call.out(`${(call.host.hardware.freeDiskMiB ?? 20_000) * 256} 4096\n`);
  const options = new Options("stat", call.args, "L c=");
  for (const name of options.operands) {
    const inode = existing(call, name, options.has("L"));
    const describe = (field: string): string => {
      if (field === "%a") return inode.mode.toString(8);
      if (field === "%u") return String(inode.owner);
      if (field === "%n") return name;
      if (field === "%s" && inode.type === "file") return String(contentOf(inode).length);
      throw new NotModelled(`stat's ${field}`);
    };
    call.out(`${(options.get("c") ?? "%?").replace(/%./g, describe)}\n`);
  }
};

const chmod: Command = (call) => {
  const [mode = "", ...names] = call.args;
  for (const name of names) existing(call, name).mode = octal(mode);
};

const chown: Command = (call) => {
  const [owner = "", ...names] = call.args;
  if (!/^\d+$/.test(owner)) throw new NotModelled(`the owner ${owner}`);
  for (const name of names) existing(call, name).owner = Number(owner);
};

const touch: Command = ({ args, host, path, umask }) => {
  for (const name of new Options("touch", args, "").operands)
    host.files.openForWriting(path(name), 0o666 & ~umask, true);
};

/** Only for the first thing in a folder, or the first that is no folder. */
const find: Command = ({ args: [folder = "", ...tests], host: { files }, path, out }) => {
  const [, filter] = /^(-mindepth 1|! -type d) -print -quit$/.exec(tests.join(" ")) ?? [];
  if (!filter) throw new NotModelled(`find ${tests.join(" ")}`);
  const [first] = [...files.walk(path(folder))].filter(
    ([, { type }]) => filter === "-mindepth 1" || type !== "directory",
  );
  if (first) out(`${first[0]}\n`);
};

/** Writes are never lost, so there is only the file's existence to check. */
const sync: Command = (call) => new Options("sync", call.args, "d").operands.forEach((name) => existing(call, name));

/** The archive is JSON, and holds plain files only. */
const tar: Command = ({ args, host: { files }, path, umask }) => {
  const options = new Options("tar", args, "c x f= C=");
  const archive = path(options.get("f") ?? "");
  const folder = path(options.get("C") ?? ".");
  if (options.has("c")) {
    const filesIn = (name: string): string[] =>
      files.stat(`${folder}/${name}`)?.type === "directory"
        ? files.list(`${folder}/${name}`).flatMap((child) => filesIn(`${name}/${child}`))
        : [name];
    const members = options.operands.flatMap(filesIn).map((name) => [name, files.read(`${folder}/${name}`)]);
    return files.openForWriting(archive, 0o666 & ~umask)(JSON.stringify(members));
  }
  const text = files.read(archive);
  if (!text.startsWith("[")) throw new CommandError("This does not look like a tar archive");
  for (const [name, content] of JSON.parse(text) as [string, string][])
    files.openForWriting(`${folder}/${name}`, 0o600)(content);
};

export const fileCommands = { chmod, chown, cp, find, ln, mkdir, mv, readlink, rm, rmdir, stat, sync, tar, touch };
