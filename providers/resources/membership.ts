// After the nodes: new ones must be Ready, and only then do the unlisted ones leave.
// Leaving is part of this update and not of a node's delete, so `destroy` never drains and never skips it.
import * as z from "zod";
import { dropStagedFiles, undoUnwanted } from "../procedures/cluster/leftovers";
import { settleMembership } from "../procedures/cluster/membership";
import { known } from "../procedures/cluster/roster";
import { peers } from "../procedures/peers";
import { leaver } from "../procedures/rollout/leave";
import { acrossClusters } from "../procedures/run";
import type { WithContext } from "../pulumi/context";
import { defineProvider } from "../pulumi/provider";
import { topics } from "../pulumi/revisions";
import { target } from "../ssh/target";

const inputs = z.object({
  members: z.array(z.string()),
});

const context = z.object({
  cluster: z.string(),
  peers,
  known,
  leaving: z.array(leaver),
  nodes: z.array(target),
  /** By node, the parts of its ledger whose resources the program does not have. */
  unwanted: z.record(z.string(), z.array(z.string())),
});

/** The servers' URLs, and the nodes that this has seen out of the cluster. */
const results = z.object({
  servers: z.array(z.string()),
  left: z.array(z.string()),
  unfinished: z.boolean().optional(),
});

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type MembershipArgs = WithContext<Inputs, Context>;
type Results = z.output<typeof results>;

export const membershipProvider = defineProvider<Inputs, Results, Context>({
  inputs,
  context,
  results,

  follows: (_news, { cluster }) => ({ cluster: cluster ?? "", topic: topics.any, type: "Membership" }),

  // A node can join and be unlisted again without this having run in between.
  outdated: (state, { leaving }) => leaving?.some(({ node }) => !(state as Results).left.includes(node.name)) ?? false,

  remove({ members }) {
    for (const name of members) acrossClusters().clusterNodes.add(name);
    return Promise.resolve();
  },

  async apply({ members }, context, previous) {
    const servers = await settleMembership(members, context, previous);
    if (!previous || previous.unfinished) await undoUnwanted(context.nodes, context.unwanted);
    if (previous?.unfinished) await dropStagedFiles(context.nodes);
    return { servers, left: context.leaving.map(({ node }) => node.name) };
  },
});
