// k3s flags that follow from what preparation finds on a machine, passed to the install through the ledger.
import * as z from "zod";
import { mergeFlags } from "../../../config/flags";
import type { Item } from "../../ledger/kind";
import type { Ledger } from "../../ledger/ledger";
import { memo, memoKind } from "../../ledger/memo";

export const flagValues = z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.array(z.string())]));

export type FlagValues = z.output<typeof flagValues>;

const PREFIX = "flags/";

/** Asks for flags on this machine. The user's own win over them. */
export function hostFlags(subject: string, flags: FlagValues): Item {
  return memo(PREFIX + subject, flagValues).set(flags);
}

export function hostFlagsIn(ledger: Ledger): FlagValues {
  const asked = [...ledger.saved(memoKind)]
    .filter(([id]) => id.startsWith(PREFIX))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return mergeFlags(...asked.map(([, flags]) => flagValues.parse(flags)));
}
