// After the nodes: new ones must be Ready, and only then do the unlisted ones leave.
// Leaving is part of this update and not of a node's delete, so `destroy` never drains and never skips it.
import * as z from "zod";
import { settleMembership } from "../procedures/cluster/membership";
import { known } from "../procedures/cluster/roster";
import { peers } from "../procedures/peers";
import { leaver } from "../procedures/rollout/leave";
import type { WithContext } from "../pulumi/context";
import { defineProvider } from "../pulumi/provider";
import { target } from "../ssh/target";

const inputs = z.object({
  members: z.array(z.string()),
});

const context = z.object({ peers, known, leaving: z.array(leaver), nodes: z.array(target) });

/** The servers' URLs, and the nodes that this has seen out of the cluster. */
const results = z.object({ servers: z.array(z.string()), left: z.array(z.string()) });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type MembershipArgs = WithContext<Inputs, Context>;
type Results = z.output<typeof results>;

export const membershipProvider = defineProvider<Inputs, Results, Context>({
  inputs,
  context,
  results,

  // A node can join and be unlisted again without this having run in between.
  outdated: (state, { leaving }) => leaving?.some(({ node }) => !(state as Results).left.includes(node.name)) ?? false,

  async apply({ members }, context, previous) {
    const servers = await settleMembership(members, context, previous);
    return { servers, left: context.leaving.map(({ node }) => node.name) };
  },
});
