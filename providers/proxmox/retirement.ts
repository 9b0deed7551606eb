// Takes a node out of the cluster just before its machine is replaced. See `replacement.ts` for when that is.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { findApi } from "../cluster/api";
import { memberHealth } from "../cluster/health";
import { claimOf } from "../cluster/node-identity";
import type { Peers } from "../cluster/peers";
import { peers, role } from "../cluster/peers";
import { retire } from "../cluster/retire";
import { hasJoined } from "../k3s/standing";
import { defineProvider, isKnown } from "../lifecycle";
import { connectIfThere } from "../remote/pool";
import { target, withHostKey } from "../remote/target";
import { Failure } from "../report";
import { goingWithMachine, isBeingReplaced } from "./replacement";

const inputs = z.object({
  node: target,
  machine: z.string(),
  role,
  __peers: peers.optional(),
  __firstSeenKey: z.string().optional(),
});

/** A delete gets no context, so it is kept here. As an input, it would show in the preview of every new node. */
const results = z.object({ peers, hostKey: z.string().optional() });

export type RetirementInputs = z.output<typeof inputs>;
export type RetirementResults = z.output<typeof results>;

/** A server that does not answer may still vote, so it goes only if the others are all there. */
async function requireOtherServers(all: Peers, name: string): Promise<void> {
  const members = await memberHealth(await findApi(all, { except: name }), all);
  const down = members.filter((member) => !member.healthy && member.name !== name).map(({ nodeName }) => nodeName);
  if (down.length <= 1) return;
  throw new Failure(`${name}: not replaced, because ${down.join(" and ")} are down. Bring the others back first.`);
}

async function remove({ node, role, peers, hostKey }: RetirementInputs & RetirementResults): Promise<void> {
  if (!isBeingReplaced(node)) return;
  const machine = await connectIfThere(withHostKey(node, node.ssh.hostKey ?? hostKey));
  if (!machine) return role === "server" && peers.etcd ? requireOtherServers(peers, node.name) : undefined;
  if (await hasJoined(machine)) {
    const [api, { nodeName }] = await Promise.all([findApi(peers, { except: node.name }), claimOf(machine)]);
    await retire(api, peers, { node, role, nodeName }, machine);
  }
  machine.session.shell.close();
}

export const retirementProvider = goingWithMachine(
  defineProvider<RetirementInputs, RetirementResults>({
    inputs,
    results,
    apply: ({ __peers, __firstSeenKey }) => Promise.resolve({ peers: __peers as Peers, hostKey: __firstSeenKey }),
    outdated: (state, { __peers }) =>
      __peers !== undefined && isKnown(__peers) && !isDeepStrictEqual(state.peers, peers.parse(__peers)),
    remove,
  }),
);
