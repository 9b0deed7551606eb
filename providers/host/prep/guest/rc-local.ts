// Our block in rc.local.
import type { Edit } from "../../os/edit";
import { editKind, linesOf } from "../../os/edit";

/** The usual link to /dev/console makes journald read back its own output without end. */
export const GUEST_COMMANDS = ["[ -e /dev/kmsg ] || ln -sf /dev/null /dev/kmsg", "mount --make-rshared /"];

const BEGIN = "# BEGIN k3s-pulumi: edits inside this block are overwritten";
const END = "# END k3s-pulumi";
const BLOCK_LINES = [BEGIN, ...GUEST_COMMANDS, END];
const BLOCK = `${BLOCK_LINES.join("\n")}\n`;
const SHEBANG = /^#!.*\b(?:ba|da|a|k|z)?sh\b/;
const WORKING_SHEBANG = /^#![^\r\n]*\n/;

/** False for a program in another language. */
export const isShellScript = (text: string): boolean =>
  !text.startsWith("\x7fELF") && (!text.startsWith("#!") || SHEBANG.test(text));

const exits = (line: string): boolean => /^(exit|exec)\b/.test(line);

/** Without our lines and whatever was put between our markers, but with every line that the original had. */
function withoutBlock(text: string, original: string): string[] {
  const lines = linesOf(text);
  const theirs = new Set(linesOf(original).map((line) => line.trim()));
  const end = lines.findLastIndex((line) => line.trim() === END);
  const begin = lines.findLastIndex((line, index) => index < end && line.trim() === BEGIN);
  const inBlock = (index: number): boolean => begin >= 0 && index >= begin && index <= end;
  const whole = lines.findIndex((_line, index) => lines.slice(index, index + BLOCK_LINES.length).join("") === BLOCK);
  if (whole >= 0 && !original.includes(BLOCK)) return lines.toSpliced(whole, BLOCK_LINES.length);
  return lines.filter(
    (line, index) => theirs.has(line.trim()) || !(inBlock(index) || BLOCK_LINES.includes(line.trim())),
  );
}

/** k3s-ansible's block for the same job, which ours replaces. One that does anything else is not it. */
function ansibleBlockIn(text: string): string {
  const blocks = text.match(/^# BEGIN ANSIBLE MANAGED BLOCK\n[^]*?^# END ANSIBLE MANAGED BLOCK$\n?/gm) ?? [];
  const sameJob = (line: string): boolean => /^\s*(#|$|fi$)|\/dev\/kmsg|^mount --make-rshared \/$/.test(line);
  return blocks.find((block) => block.includes("/dev/kmsg") && block.split("\n").every(sameJob)) ?? "";
}

/** The line that a text needs in front: a copy of its own misplaced or CRLF shebang, if it has one. */
function missingShebang(text: string): string {
  if (WORKING_SHEBANG.test(text)) return "";
  const own = linesOf(text.replace(/^\xef\xbb\xbf/, "")).find((line) => SHEBANG.test(line));
  return `${own?.replace(/[\r\n][^]*/, "") ?? "#!/bin/sh"}\n`;
}

export const rcLocalBlock: Edit = {
  complaint: "lacks the block for /dev/kmsg and a shared root mount",
  script: true,

  apply(text, original) {
    const at = text.indexOf(`\n${BLOCK}`);
    if (at >= 0 && WORKING_SHEBANG.test(text) && !linesOf(text.slice(0, at)).some(exits)) return text;
    const rest = withoutBlock(text.replace(ansibleBlockIn(text), ""), original).join("");
    const lines = linesOf(missingShebang(rest) + rest);
    const last = lines.findLastIndex((line) => !/^\s*(#|$)/.test(line));
    // Anywhere else, only the top is sure to be reached and to be outside the owner's own constructs.
    const endsPlainly = last === lines.findIndex(exits) && /^exit\s+0\s*(#|$)/.test(lines[last] ?? "");
    return lines.toSpliced(endsPlainly ? last : 1, 0, BLOCK).join("");
  },

  revert(text, original) {
    const replaced = ansibleBlockIn(text) ? "" : ansibleBlockIn(original).replace(/[^\n]$/, "$&\n");
    const rest = withoutBlock(
      text.replace(`${BEGIN}\n`, (begin) => replaced + begin),
      original,
    ).join("");
    const added = missingShebang(original);
    // A script that we created and someone has added to still needs its shebang.
    return rest.startsWith(added) && (original !== "" || rest === added) ? rest.slice(added.length) : rest;
  },
};

export const rcLocalKind = editKind("rc-local", rcLocalBlock);
