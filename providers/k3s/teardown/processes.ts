import * as z from "zod";
import type { Kind } from "../../ledger/kind";
import { UNDO_STAGE } from "../../ledger/kind";
import { sh } from "../../remote/shell";
import { bootLinkOf } from "../layout";

/** The k3s service, named by the id, and every container that it started. */
export const processesKind: Kind<null, null, null> = {
  name: "k3s-processes",
  saved: z.null(),
  undoStage: UNDO_STAGE.services,
  observe: () => Promise.resolve(null),
  change: (unit, _want, _found, saved) => (saved === undefined ? { what: unit, saved: null } : undefined),

  // Found by cgroup from its root, which takes in the pods of any runtime and leaves out those of a guest's own k3s.
  undo: (unit) => ({
    what: "stopping k3s and its containers",
    seconds: 120,
    // The link goes first, or a reboot before the later stages would start k3s again under them.
    script: sh`rm -f ${bootLinkOf(unit)}
systemctl stop ${unit} 2>/dev/null || ! systemctl -q is-active ${unit}
for round in 1 2 3 4 5 6 7 8 9 10; do
  left=$(grep -lsE ':/(kubepods|system\.slice/k3s[^/]*\.service)' /proc/[0-9]*/cgroup | cut -d/ -f3)
  [ -n "$left" ] || break
  kill -9 $left 2>/dev/null || :
  [ "$round" = 1 ] || sleep 0.2
done
systemctl stop kubepods.slice 2>/dev/null || :
systemctl reset-failed ${unit} 2>/dev/null || :
[ ! -L /run/systemd/system/${unit} ] || rm /run/systemd/system/${unit}`,
  }),
};
