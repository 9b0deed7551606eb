import { posix } from "node:path";
import * as z from "zod";
import { sh } from "../ssh/shell";
import type { Item, Kind } from "./kind";
import { item, UNDO_STAGE } from "./kind";

/** Wanted with a mode or any; found with its mode, or not at all. One that we did not create is left as it is. */
export const directoryKind: Kind<{ mode?: string }, string | undefined, null> = {
  name: "directory",
  saved: z.null(),
  undoStage: UNDO_STAGE.directories,

  async observe(machine, path, { want }) {
    if (!want) return undefined;
    const describe = want.mode ? sh`stat -L -c %a ${path}` : sh`echo any`;
    return (await machine.run(`looking at ${path}`, sh`[ ! -d ${path} ] || ${describe}`)).trim() || undefined;
  },

  change(path, { mode }, found, saved) {
    if (found === undefined) {
      return { what: `${path} is missing`, saved: null, script: sh`mkdir -p -m ${mode ?? "755"} ${path}` };
    }
    if (saved === undefined || !mode || Number(mode) === Number(found)) return undefined;
    return { what: `${path} has mode ${found}`, saved: null, script: sh`chmod ${mode} ${path}` };
  },

  // What others have put there keeps it alive.
  undo: (path) => ({ what: `removing ${path}`, script: sh`rmdir ${path} 2>/dev/null || :` }),
};

/** The directories above `path`, so that those we have to create are removed again. */
export function parentsOf(path: string): Item[] {
  const parent = posix.dirname(path);
  return posix.dirname(parent) === parent ? [] : directory(parent);
}

/** A directory and those above it. For `mode` to count, list it before the files in it. */
export function directory(path: string, mode?: string): Item[] {
  return [...parentsOf(path), item(directoryKind, path, { mode })];
}
