import { sh } from "../../../ssh/shell";

const LOCK_SECONDS = 600;

/** What the package managers say when another run holds their lock. */
const LOCKED = sh`*'get lock'* | *' locked'* | *'to lock'* | *'yum lock'* | *'transaction lock'*'temporarily unavailable'*`;

/**
 * Defines `patiently COMMAND…`, which waits for the package manager's lock and leaves what it printed in `$output`.
 * That is collected on the machine, so that a lost connection does not break off the package manager.
 */
export const PATIENTLY = sh`patiently() {
  waited=0
  until output=$("$@" 2>&1); do
    case $output in
      ${LOCKED}) [ $((waited += 2)) -gt ${LOCK_SECONDS} ] || { sleep 2; continue; } ;;
    esac
    printf '%s\n' "$output" >&2; return 1
  done
}`;
