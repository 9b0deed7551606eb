// An edit of a file that belongs to the machine's owner, who may go on editing it.
import * as z from "zod";
import { replaceFile } from "../../ledger/file";
import type { Kind } from "../../ledger/kind";
import type { Script } from "../../ssh/shell";
import { emit, lines, sh } from "../../ssh/shell";
import * as portable from "./portable";
import type { ServiceManager } from "./service-manager";
import { servicesOf } from "./services";

/** Texts hold one character for each byte, so that any encoding survives. */
export interface Edit<Want = null> {
  /** Completes "/etc/fstab …", for a file that needs the edit. */
  complaint: string;
  /** `original` is the text as it was before any edit of ours. */
  apply(text: string, original: string, want: Want): string;
  /** Takes our edit out of a text that someone has changed since. */
  revert(text: string, original: string): string;
  /** The file is a script: created when missing, and made executable. */
  script?: boolean;
  /** A command to run after the file has changed. */
  reload?(services: ServiceManager): string[];
}

const saved = z.object({
  original: z.string(),
  written: z.string(),
  /** Absent when we created the file. */
  mode: z.string().optional(),
  reload: z.array(z.string()).optional(),
});

export interface FoundText {
  /** Where links lead. */
  realPath: string;
  /** Absent when there is no file. */
  mode?: string;
  text: string;
}

/** `reload` is for a command that differs between machines, and is stored for the undo. */
type EditWant = { reload: string[] } | null;

export type EditKind<Want = null> = Kind<Want, FoundText, z.output<typeof saved>>;

/** The lines of a text, each with its line break. */
export const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

const executable = (mode = "755"): string => {
  const bits = Number.parseInt(mode, 8);
  return (bits & 0o100 ? bits : bits | 0o100 | ((bits & 0o044) >> 2)).toString(8);
};

/** Starts from a copy, which keeps the owner and the attributes. */
function rewrite({ realPath, mode }: FoundText, text: string, newMode = mode): Script {
  return replaceFile(
    realPath,
    (next) =>
      sh`${mode ? sh`cp -a ${realPath} ${next} &&` : []} ${emit(Buffer.from(text, "latin1"))} >${next} ${newMode && newMode !== mode ? sh`&& chmod ${newMode} ${next}` : []}`,
  );
}

export function editKind<Want extends EditWant = null>(name: string, edit: Edit<Want>): EditKind<Want> {
  const unedited = (text: string, { original, written }: z.output<typeof saved>): string =>
    text === written || text === original ? original : edit.revert(text, original);

  return {
    name,
    saved,

    async observe(machine, path) {
      const output = await machine.run(
        `reading ${path}`,
        sh`${portable.realPath(path)}; [ ! -e ${path} ] || { stat -L -c %a ${path}; base64 ${path}; }`,
      );
      const [realPath = path, mode, ...encoded] = output.split("\n");
      return { realPath, mode: mode || undefined, text: Buffer.from(encoded.join(""), "base64").toString("latin1") };
    },

    change(path, want, found, before, facts) {
      if (!found.mode && !edit.script) return undefined;
      const original = before ? unedited(found.text, before) : found.text;
      const written = edit.apply(found.text, original, want);
      const mode = edit.script ? executable(found.mode) : found.mode;
      if (written === found.text && mode === found.mode) return undefined;
      const reload = want?.reload ?? edit.reload?.(servicesOf(facts));
      return {
        what: `${path} ${written === found.text ? "is not executable" : edit.complaint}`,
        saved: { original, written, mode: before && found.mode ? before.mode : found.mode, ...(want && { reload }) },
        script: lines(rewrite(found, written, mode), reload && sh`${reload}`),
      };
    },

    undo(path, found, before, facts) {
      if (!found.mode) return undefined;
      const text = unedited(found.text, before);
      const mode = edit.script && found.mode === executable(before.mode) ? before.mode : found.mode;
      const putBack = !before.mode && text === "" ? sh`rm -f ${found.realPath}` : rewrite(found, text, mode);
      const reload = before.reload ?? edit.reload?.(servicesOf(facts));
      return {
        what: `putting back ${path}`,
        script: lines(putBack, reload && sh`${reload} || :`),
      };
    },
  };
}
