// k3s flags that follow from what preparation finds on a machine, passed to the install through the ledger.
import { isDeepStrictEqual } from "node:util";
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

function askedIn(ledger: Ledger): FlagValues[] {
  const asked = [...ledger.saved(memoKind)]
    .filter(([id]) => id.startsWith(PREFIX))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return asked.map(([, flags]) => flagValues.parse(flags));
}

const declinedMemo = memo("declined-flags", z.array(flagValues));

/** An adopted k3s goes on without the flags that it ran without. */
export function declineHostFlags(ledger: Ledger, running: Record<string, string[]>): Item[] {
  const runsWith = ([flag, value]: [string, FlagValues[string]]): boolean =>
    [value].flat().every((item) => running[flag]?.includes(String(item)));
  const declined = askedIn(ledger).filter((flags) => !Object.entries(flags).every(runsWith));
  return declined.length > 0 ? [declinedMemo.set(declined)] : [];
}

export function hostFlagsIn(ledger: Ledger): FlagValues {
  const declined = declinedMemo.read(ledger) ?? [];
  return mergeFlags(...askedIn(ledger).filter((flags) => !declined.some((other) => isDeepStrictEqual(flags, other))));
}
