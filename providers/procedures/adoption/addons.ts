// Which addons someone else had installed when the cluster was adopted. We never write over those unasked.
import * as z from "zod";
import type { Refusal } from "../../common/report";

const names = z.array(z.string());

/** The addons in the config that name the mode `external`, and those that name none. */
export const addonModes = z.object({ external: names, unset: names });

export type AddonModes = z.output<typeof addonModes>;

export interface Adoption {
  /** Whether `adopt` is set. */
  adopted?: boolean;
  /** The addons that were listed at adoption. The state of the first release has no such list. */
  found?: string[];
}

export interface AddonVerdict {
  found?: string[];
  /** Those without a mode that are applied although `adopt` is set. */
  later: string[];
  refusals: Refusal[];
}

/** `before` is absent for a new stack. */
export function judgeAddons(before: Adoption | undefined, adopted: boolean, modes: AddonModes): AddonVerdict {
  const listed = [...modes.external, ...modes.unset].sort();
  // A stack that made its cluster itself, and sets `adopt` later, has installed its addons too.
  const found = before?.found ?? ((before ? before.adopted : adopted) ? listed : adopted ? [] : undefined);
  const held = modes.unset.filter((name) => found?.includes(name));
  const reason =
    `Without k3s:adopt, this would take over ${held.join(", ")}, which the cluster had when it was adopted. ` +
    "Give each a mode: `external` leaves it as it is, and `managed` writes over it.";
  return {
    found,
    later: adopted ? modes.unset.filter((name) => !held.includes(name)).sort() : [],
    refusals: !adopted && held.length > 0 ? [{ property: "adopt", reason }] : [],
  };
}
