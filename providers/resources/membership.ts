// After the nodes: new ones must be Ready, and only then do the unlisted ones leave.
// Leaving is part of this update and not of a node's delete, so `destroy` never drains and never skips it.
import * as z from "zod";
import { dropStagedFiles, undoUnwanted } from "../procedures/cluster/leftovers";
import { held, inspectMaintenance, settleMaintenance } from "../procedures/cluster/maintenance";
import { settleMembership } from "../procedures/cluster/membership";
import { known } from "../procedures/cluster/roster";
import { peers } from "../procedures/peers";
import { maintenanceEffects, removalEffect, strandedEffect } from "../procedures/preview/roster-changes";
import { leaver } from "../procedures/rollout/leave";
import { findApi } from "../procedures/rollout/servers";
import { acrossClusters, runOf } from "../procedures/run";
import type { WithContext } from "../pulumi/context";
import type { WithOutlook } from "../pulumi/preview";
import { defineProvider, Unfinished } from "../pulumi/provider";
import { topics } from "../pulumi/revisions";
import { target } from "../ssh/target";

const inputs = z.object({
  members: z.array(z.string()),
  maintenance: z.array(z.string()).optional(),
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
  held: held.optional(),
  unfinished: z.boolean().optional(),
});

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type MembershipArgs = WithContext<Inputs, Context> & WithOutlook;
type Results = z.output<typeof results>;

/** A node can join and be unlisted again without this having run in between. */
function yetToLeave({ left }: Partial<Results>, { leaving = [] }: Partial<Context>): string[] {
  return leaving.map(({ node }) => node.name).filter((name) => !left?.includes(name));
}

export const membershipProvider = defineProvider<Inputs, Results, Context>({
  inputs,
  context,
  results,

  follows: (_news, { cluster }) => ({ cluster: cluster ?? "", topic: topics.any, type: "Membership" }),

  outdated: (state, context) =>
    yetToLeave(state, context).length > 0 || runOf({ cluster: context.cluster ?? "" }).hasMetSilentApi,

  previewPlace: "last",

  keptUntilApplied: ["maintenance"],

  effects(state, news, context, { paused, drains, servers }) {
    const [before, after] = [state as Partial<Inputs>, news as Inputs];
    const listed = [...after.members, ...paused];
    // The Roster says the same of them, unless an earlier run has saved it and then failed.
    const unlisted = [...(before.members ?? []), ...(before.maintenance ?? []), ...yetToLeave(state, context)].filter(
      (name) => !listed.includes(name),
    );
    const staying = after.members.filter((name) => before.members?.includes(name));
    const stranded = staying.some((name) => servers.includes(name)) || unlisted.length === 0 ? [] : staying;
    const held = (before.maintenance ?? []).filter((name) => listed.includes(name));
    const stillHeld = "drift" in state ? held.filter((name) => !after.maintenance?.includes(name)) : held;
    return [
      ...unlisted.map((name) => removalEffect(name, { drains })),
      ...stranded.map(strandedEffect),
      ...maintenanceEffects(stillHeld, after.maintenance ?? []),
    ];
  },

  inspect: (state) => (state.held ? inspectMaintenance(state.held) : Promise.resolve([])),

  remove({ members, maintenance = [] }) {
    for (const name of [...members, ...maintenance]) acrossClusters().clusterNodes.add(name);
    return Promise.resolve();
  },

  async apply({ members, maintenance }, context, previous) {
    const servers = await settleMembership(members, context, previous);
    // Not in the server's own update, which may come before that of the stopped one that it needs.
    if (runOf(context).hasMetSilentApi)
      await findApi(context.peers).catch((error) => Promise.reject(new Unfinished(error)));
    if (!previous || previous.unfinished) await undoUnwanted(context.nodes, context.unwanted);
    if (previous?.unfinished) await dropStagedFiles(context.nodes);
    const left = context.leaving.map(({ node }) => node.name);
    // A run that did not finish may have cordoned a node, and the stack file may have been reverted since.
    if (previous && !previous.unfinished && !previous.maintenance && !maintenance) return { servers, left };
    const drained = previous?.unfinished ? [] : (previous?.maintenance ?? []);
    const staying = context.peers.servers.filter(({ name }) => !left.includes(name));
    const held = await settleMaintenance({ ...context.peers, servers: staying }, maintenance ?? [], drained);
    return { servers, left, held };
  },
});
