// Shell for what GNU's tools do with one option, and BusyBox's or uutils's do not.
import type { Part, Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";

/** Prints an absolute path with its links resolved, even if its last parts are missing. */
export function realPath(path: Part): Script {
  return sh`{ readlink -m ${path} 2>/dev/null || (head=${path}; tail=
  until real=$(readlink -f "\${head:-/}"); do [ -n "$head" ] || exit 1; tail=/\${head##*/}$tail; head=\${head%/*}; done
  printf '%s\n' "\${real%/}$tail"); }`;
}

/**
 * Removes files and folders, and nothing on another filesystem. uutils may accept `--one-file-system` and ignore it,
 * and BusyBox's find ignores `-xdev` together with `-depth`.
 */
export function removeTrees(paths: Part): Script {
  return sh`case $(rm --version 2>&1) in
  *GNU*) rm -rf --one-file-system -- ${paths} ;;
  *) for tree in ${paths}; do
    [ -e "$tree" ] || [ -L "$tree" ] || continue
    find "$tree" -xdev ! -type d -exec rm -f '{}' +
    [ ! -d "$tree" ] || find "$tree" -xdev -type d -print0 | sort -rz | xargs -0 rmdir
  done ;;
esac`;
}
