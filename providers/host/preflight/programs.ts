// The programs that our scripts run on a node. docs/hosts.md lists the same.
import type { Facts } from "../../ssh/facts";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";

export const PROGRAMS = {
  always: `base64 cat chmod chown cp cut date dd flock grep head ln mkdir mv readlink rm rmdir sha256sum sleep stat
    sync tar timeout umount uname`.split(/\s+/),
  inContainer: ["dirname", "mktemp", "mount"],
  withOpenrc: ["awk", "rc-service", "rc-update", "supervise-daemon", "tail"],
  withoutGnuRm: ["find", "sort", "xargs"],
};

/** For `fetchOnNodes`. */
export const DOWNLOADER = "curl|wget";

const isThere = (name: string): Script => sh`command -v ${name} >/dev/null ||`;

function report(needs: string[]): Script {
  const choices = [...new Set(needs)].map((need) => need.split("|"));
  return lines(...choices.map((names) => sh`${names.map(isThere)} echo ${names.join(" or ")}`));
}

/** Prints those that are missing, one on each line. `more` may name a choice, as `curl|wget`. */
export function missingPrograms({ container, openrc }: Facts, more: string[]): Script {
  const { always, inContainer, withOpenrc, withoutGnuRm } = PROGRAMS;
  return lines(
    report([...always, ...(container ? inContainer : []), ...(openrc ? withOpenrc : []), ...more]),
    sh`case $(rm --version 2>&1) in *GNU*) ;; *) ${report(withoutGnuRm)} ;; esac`,
  );
}
