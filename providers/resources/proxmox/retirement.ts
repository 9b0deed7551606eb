// Takes a node out of the cluster just before its machine is replaced. `pulumi/replacement.ts` says when that is.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { role } from "../../host/k3s/state";
import { peers } from "../../procedures/peers";
import { leaveBeforeReplacement } from "../../procedures/proxmox/machines";
import { runOf } from "../../procedures/run";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";
import { goingWithMachine } from "../../pulumi/replacement";
import { target, withHostKey } from "../../ssh/target";

const inputs = z.object({
  node: target,
  machine: z.string(),
  role,
});

const context = z.object({ peers, firstSeenKey: z.string().optional() });

/** A delete gets no context, so it is kept here. As an input, it would show in the preview of every new node. */
const results = z.object({ peers, hostKey: z.string().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type RetirementArgs = WithContext<Inputs, Context>;
export type RetirementResults = z.output<typeof results>;

async function remove({ node, role, peers, hostKey }: Inputs & RetirementResults): Promise<void> {
  if (!runOf(node).replacedMachines.has(node.name)) return;
  await leaveBeforeReplacement(withHostKey(node, node.ssh.hostKey ?? hostKey), role, peers);
}

export const retirementProvider = goingWithMachine(
  "ProxmoxRetirement",
  defineProvider<Inputs, RetirementResults, Context>({
    inputs,
    context,
    results,
    apply: (_inputs, { peers, firstSeenKey }) => Promise.resolve({ peers, hostKey: firstSeenKey }),
    outdated: (state, { peers }) => peers !== undefined && !isDeepStrictEqual(state.peers, peers),
    remove,
  }),
);
