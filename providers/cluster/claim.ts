// A node's first resource. It opens the ledger, and its delete undoes whatever a failed create left behind.
import * as z from "zod";

import { asItIsKnown, findLiveNode } from "../adoption/live";
import { adoptedMemo } from "../adoption/memo";
import { LEDGER_DIRECTORY, ledgerOf } from "../ledger/ledger";
import { eraseLedger, reconcile, release } from "../ledger/reconcile";
import { nodeProvider, ownerOf } from "../on-node";
import { connect } from "../remote/pool";
import { expectedHostKey, target, withHostKey } from "../remote/target";
import type { Target } from "../remote/target";
import { isLost } from "../removals";
import { note } from "../report";
import { claimMemo, identify, naming } from "./node-identity";

const inputs = z.object({
  node: target,
  naming,
  destroyAdopted: z.literal(true).optional(),
  __firstSeenKey: z.string().optional(),
});
const results = z.object({ hostKey: z.string().optional() });

export type ClaimInputs = z.output<typeof inputs>;
export type ClaimResults = z.output<typeof results>;

/** A claim whose create was cut short is on the machine and not in the state, so no delete would come for it. */
export async function dropUnsavedClaim(node: Target): Promise<void> {
  // A machine that was created for the node is deleted with all that is on it.
  if (node.paused || node.instance !== undefined) return;
  // What was undone before may have been the login itself.
  const machine = await connect(node).catch(() => undefined);
  if (machine) return eraseLedger(machine, ownerOf(node, "claim"));
  if (!isLost(node))
    note(node.name, `no login for a last look; an interrupted first run may have left ${LEDGER_DIRECTORY}`);
}

export const claimProvider = nodeProvider<ClaimInputs, ClaimResults>({
  inputs,
  results,

  locate: ({ node, __firstSeenKey }, previous) =>
    withHostKey(node, expectedHostKey(node, previous?.node, previous?.hostKey) ?? __firstSeenKey),

  async apply(machine, { node, naming, destroyAdopted }) {
    const [claim, live, ledger] = await Promise.all([
      identify(machine, node, naming),
      findLiveNode(machine),
      ledgerOf(machine),
    ]);
    const adopted = live || adoptedMemo.read(ledger) ? [adoptedMemo.set({ mayDestroy: destroyAdopted ?? false })] : [];
    await reconcile(machine, ownerOf(node, "claim"), [claimMemo.set(asItIsKnown(claim, live)), ...adopted]);
    return { hostKey: node.ssh.hostKey ?? machine.session.hostKey };
  },

  inspect: async (machine) => (claimMemo.read(await ledgerOf(machine)) ? [] : ["the machine has no ledger"]),

  remove: (machine, { node }) => release(machine, ownerOf(node)),
});
