// A whole file or symbolic link. What stood at its path is kept beside the ledger, with its owner and mode.
import * as z from "zod";
import { sha256 } from "../common/fingerprint";
import type { Script } from "../ssh/shell";
import { emit, lines, sh } from "../ssh/shell";
import { parentsOf } from "./directory";
import type { Item, Kind } from "./kind";
import { item } from "./kind";
import { LEDGER_DIRECTORY } from "./ledger";

export interface FileOptions {
  /** Octal; "0644" when absent. */
  mode?: string;
  /** A command to run after the file is written or put back, so that a service reads it. */
  reload?: string[];
  /** The file is ours alone, so undo removes it even after someone has edited it. */
  exclusive?: boolean;
}

/** Bytes, a file that is already on the machine, or the target of a link. */
type Source = { content: string | Buffer } | { copyOf: string; sha256: string } | { link: string };

const saved = z.object({
  existed: z.boolean(),
  /** What we wrote last and before that, as the last write may not have happened. */
  written: z.array(z.string()),
  reload: z.array(z.string()).optional(),
  exclusive: z.boolean().optional(),
});

/** `identity` is the content's hash or the link's target, and empty when nothing is there. */
interface Found {
  identity: string;
  modeAndOwner?: string;
}

const originalOf = (path: string): string => `${LEDGER_DIRECTORY}/original-${sha256(path).slice(0, 16)}`;
const nextOf = (path: string): string => `${path}.k3s-pulumi-new`;

function identityOf(source: Source): string {
  if ("link" in source) return `-> ${source.link}`;
  return "copyOf" in source ? source.sha256 : sha256(source.content);
}

/**
 * Has `create` make the file beside `path`, and renames it into place, so that nobody reads half of it.
 * Without `-d`, uutils syncs every filesystem, and so hangs on a dead NFS mount.
 */
export function replaceFile(path: string, create: (next: string) => Script): Script {
  const next = nextOf(path);
  return sh`rm -f ${next}
(umask 077; ${create(next)}) || { rm -f ${next}; exit 1; }
[ -L ${next} ] || sync -d ${next}; mv -fT ${next} ${path}
! command -v restorecon >/dev/null || restorecon ${path}`;
}

function create(source: Source, mode: string, next: string): Script {
  if ("link" in source) return sh`ln -s ${source.link} ${next}`;
  const fill = "copyOf" in source ? sh`cat ${source.copyOf}` : emit(source.content);
  return sh`${fill} >${next} && chmod ${mode} ${next}`;
}

export const fileKind: Kind<Source & FileOptions, Found, z.output<typeof saved>> = {
  name: "file",
  saved,

  async observe(machine, path) {
    const output = await machine.run(
      `reading ${path}`,
      sh`if [ -L ${path} ]; then printf '%s' '-> '; readlink ${path}
elif [ -f ${path} ]; then sha256sum <${path}; stat -c '%a %u' ${path}
elif [ -e ${path} ]; then echo ${path} is not a file >&2; exit 1; fi`,
    );
    const [identity = "", modeAndOwner] = output.split("\n");
    return { identity: identity.replace(/^(\w+) {2}-$/, "$1"), modeAndOwner };
  },

  change(path, want, found, before) {
    const { mode = "0644", reload, exclusive } = want;
    const identity = identityOf(want);
    const rightMode = "link" in want || found.modeAndOwner === `${Number.parseInt(mode, 8).toString(8)} 0`;
    const state =
      found.identity === "" ? "is missing" : found.identity === identity ? "has another mode or owner" : "differs";
    const existed = before?.existed ?? (found.identity !== "" && !exclusive);
    const ours = before?.written.filter((earlier) => earlier === found.identity) ?? [];
    const record = { existed, written: [...new Set([identity, ...ours])], reload, exclusive };
    if (found.identity === identity && rightMode) {
      return exclusive && !before ? { what: `taking over ${path}`, saved: record } : undefined;
    }
    const original = originalOf(path);
    const keepOriginal = sh`[ -e ${original} ] || [ -L ${original} ] || { ${replaceFile(original, (next) => sh`cp -a ${path} ${next}`)}; }`;
    const source = "copyOf" in want && found.identity === identity ? { ...want, copyOf: path } : want;
    return {
      what: `${path} ${state}`,
      saved: record,
      script: lines(
        existed && found.identity !== "" && keepOriginal,
        replaceFile(path, (next) => create(source, mode, next)),
        reload && sh`${reload}`,
      ),
    };
  },

  // Other files may have two owners for a moment, while one hands over to the other.
  conflicts: (want, before) =>
    Boolean(want.exclusive) !== Boolean(before.exclusive) && identityOf(want) !== before.written[0],

  undo(path, found, { existed, written, reload, exclusive }) {
    const original = originalOf(path);
    const editedSince = found.identity !== "" && !written.includes(found.identity) && !exclusive;
    const putBack = sh`if [ -e ${original} ] || [ -L ${original} ]; then ${replaceFile(path, (next) => sh`cp -a ${original} ${next}`)}; fi`;
    return {
      what: `putting back ${path}`,
      script: lines(
        !editedSince && (existed ? putBack : sh`rm -f ${path}`),
        sh`rm -f ${original} ${nextOf(path)}`,
        reload && sh`${reload} || :`,
      ),
    };
  },
};

/** A file owned by root, and the directories above it. Undo leaves it if someone else has changed it since. */
export function file(path: string, content: string | Buffer, options: FileOptions = {}): Item[] {
  return [...parentsOf(path), item(fileKind, path, { content, ...options })];
}

/** Like `file`, with content that is too large for a script and has been uploaded to `copyOf`. */
export function copiedFile(path: string, source: { copyOf: string; sha256: string }, options: FileOptions): Item[] {
  return [...parentsOf(path), item(fileKind, path, { ...source, ...options })];
}

export function symlink(path: string, link: string, options: FileOptions = {}): Item[] {
  return [...parentsOf(path), item(fileKind, path, { link, ...options })];
}

/** The first line of a file that is ours alone. */
export const HEADER = "# Written by k3s-pulumi. Edit the stack file instead: `pulumi up` puts this back.\n";
