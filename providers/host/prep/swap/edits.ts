// The owner's files that switch swap on at boot.
import type { Edit } from "../../os/edit";
import { editKind, linesOf } from "../../os/edit";

const SWAP_ENTRY = /^([ \t]*[^#\s]\S*[ \t]+\S+[ \t]+swap)(?:([ \t]+)([^#\s]\S*)|(?=\s|$))/;

/** Not commented out: with no swap in fstab, systemd would go looking for swap partitions by itself. */
function withNoauto(line: string): string {
  return line.replace(SWAP_ENTRY, (entry, start: string, gap?: string, options?: string) => {
    if (!options) return `${start} noauto`;
    const last = options.split(",").findLast((option) => option === "auto" || option === "noauto");
    return last === "noauto" ? entry : `${start}${gap}${options},noauto`;
  });
}

export const fstabWithoutSwap: Edit = {
  complaint: "switches swap on",
  reload: (services) => services.commands.reload,
  apply: (text) => linesOf(text).map(withNoauto).join(""),

  revert(text, original) {
    const lines = text.split("\n");
    for (const line of original.split("\n")) {
      const at = lines.findLastIndex((candidate) => candidate !== line && candidate === withNoauto(line));
      if (at >= 0) lines[at] = line;
    }
    return lines.join("\n");
  },
};

const ARMBIAN_LINE = "SWAP=false # k3s-pulumi\n";

export const armbianWithoutSwap: Edit = {
  complaint: "switches zram swap on",
  apply(text) {
    const setting = linesOf(text).findLast((line) => /^\s*SWAP=/.test(line));
    return /=["']?false\b/.test(setting ?? "") ? text : `${text}${/[^\n]$/.test(text) ? "\n" : ""}${ARMBIAN_LINE}`;
  },
  revert: (text) => text.replaceAll(ARMBIAN_LINE, ""),
};

export const fstabKind = editKind("fstab-swap", fstabWithoutSwap);
export const armbianKind = editKind("armbian-swap", armbianWithoutSwap);
