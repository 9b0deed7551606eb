// A node's first resource. It opens the ledger, and its delete undoes whatever a failed create left behind.
import * as z from "zod";
import { claimMemo, ledgerIdMemo, naming } from "../host/claim/claim";
import { ledgerOf } from "../ledger/ledger";
import { claimMachine, releaseMachine } from "../procedures/node/life";
import type { WithContext } from "../pulumi/context";
import { nodeProvider } from "../pulumi/node-provider";
import { expectedHostKey, target, withHostKey } from "../ssh/target";

const inputs = z.object({
  node: target,
  naming,
  destroyAdopted: z.literal(true).optional(),
});
const context = z.object({ adopt: z.boolean(), firstSeenKey: z.string().optional() });
const results = z.object({ hostKey: z.string().optional(), ledgerId: z.string().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type ClaimArgs = WithContext<Inputs, Context>;
export type ClaimResults = z.output<typeof results>;

export const claimProvider = nodeProvider<Inputs, ClaimResults, Context>({
  inputs,
  results,
  context,
  owns: ["claim"],
  isAtomic: true,
  isAlwaysRecorded: true,

  locate: ({ node }, { firstSeenKey }, previous) =>
    withHostKey(node, expectedHostKey(node, previous?.node, previous?.hostKey) ?? firstSeenKey),

  async apply(machine, { node, naming, destroyAdopted }, { adopt }) {
    await claimMachine(machine, node, naming, { adopt, mayDestroy: destroyAdopted ?? false });
    const ledgerId = ledgerIdMemo.read(await ledgerOf(machine));
    return { hostKey: node.ssh.hostKey ?? machine.connection.hostKey, ledgerId };
  },

  async inspect(machine, { ledgerId }) {
    const ledger = await ledgerOf(machine);
    if (!claimMemo.read(ledger)) return ["the machine has no ledger"];
    // The run that claimed it again was killed before it could save that.
    return ledgerIdMemo.read(ledger) === ledgerId ? [] : ["the machine has a new ledger"];
  },

  remove: (machine, { node }) => releaseMachine(machine, node),
});
