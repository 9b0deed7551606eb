// The raw `lxc.*` lines of one container, as an entry in its hypervisor's ledger.
import * as z from "zod";
import type { Item, Kind } from "../../ledger/kind";
import { item, UNDO_STAGE } from "../../ledger/kind";
import { lines } from "../../ssh/shell";
import { missingKeys, withLines, withoutLines } from "./conf";
import type { Guest } from "./pct";
import { observeGuest, restart, RESTART_SECONDS, rewriteConf } from "./pct";

export const ownLines = z.record(z.string(), z.number());

const wanted = z.object({
  machineId: z.string(),
  /** The container is deleted with its node, so undo leaves it alone. */
  disposable: z.boolean().optional(),
  /** From the hypervisor that the container was on before. */
  own: ownLines.optional(),
});

/** `staleBoot` is the boot during which the lines were written, and on which they have no effect. */
const saved = wanted.extend({ own: ownLines, staleBoot: z.string().optional() });

export const linesKind: Kind<z.output<typeof wanted>, Guest | undefined, z.output<typeof saved>> = {
  name: "lxc-lines",
  saved,
  // Before the modules and floors that the container runs on.
  undoStage: UNDO_STAGE.services,
  observe: (hypervisor, id) => observeGuest(hypervisor, Number(id)),

  change(id, want, guest, before) {
    const earlier = before?.machineId === want.machineId ? before : undefined;
    const missing = guest ? missingKeys(guest.conf) : [];
    if (!guest || missing.length === 0) {
      const own = want.own ?? before?.own;
      return own && !earlier ? { what: `taking over container ${id}`, saved: { ...want, own } } : undefined;
    }
    const { conf, own } = withLines(guest.conf, earlier?.own ?? want.own);
    return {
      what: `container ${id} needs ${missing.join(", ")}`,
      saved: { ...want, own, staleBoot: guest.running?.bootId },
      script: rewriteConf(Number(id), guest.conf, conf),
    };
  },

  undo(id, guest, { machineId, disposable, own }) {
    const isAnother = guest?.running && guest.running.machineId !== machineId;
    if (!guest || disposable || isAnother) return undefined;
    const conf = withoutLines(guest.conf, own);
    if (conf === guest.conf) return undefined;
    return {
      what: `putting back container ${id}`,
      script: lines(rewriteConf(Number(id), guest.conf, conf), guest.running && restart(Number(id))),
      seconds: RESTART_SECONDS,
    };
  },
};

export function containerLines(id: number, want: z.output<typeof wanted>): Item {
  return item(linesKind, String(id), want);
}
