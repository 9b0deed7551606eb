// The cluster's id and token, saved before anything uses them.
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { allReported, Failure } from "../common/report";
import type { Claim } from "../host/claim/claim";
import { claimMemo } from "../host/claim/claim";
import { storedToken } from "../host/k3s/datastore";
import { ledgerOf } from "../ledger/ledger";
import { isRestoring } from "../procedures/restore-request";
import type { WithContext } from "../pulumi/context";
import { defineProvider } from "../pulumi/provider";
import { connect, connectIfThere } from "../ssh/pool";
import { target } from "../ssh/target";

const server = target.pick({ name: true, ssh: true });

const inputs = z.object({
  name: z.string(),
  adopt: z.literal(true).optional(),
});

const context = z.object({ servers: z.array(server), agents: z.array(server).optional(), dataDir: z.string() });

const results = z.object({ cluster: z.string(), token: z.string() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type IdentityArgs = WithContext<Inputs, Context>;
export type IdentityResults = z.output<typeof results>;

/** What the servers say of the cluster that they are already in. */
async function liveIdentity({ servers, dataDir }: Context): Promise<Partial<IdentityResults>> {
  const answers = await allReported(
    servers.map(async (node) => {
      const machine = await connectIfThere(node);
      return (
        machine && {
          cluster: claimMemo.read(await ledgerOf(machine))?.cluster,
          token: await storedToken(machine, dataDir),
        }
      );
    }),
  );
  if (servers.length > 0 && !answers.some(Boolean))
    throw new Failure("No server answers over SSH, so there is nothing to adopt.");
  return {
    cluster: answers.find((answer) => answer?.cluster)?.cluster,
    token: answers.find((answer) => answer?.token)?.token,
  };
}

/** Preflight reports any other trouble with a machine, together with the rest. */
async function claimOn(node: z.output<typeof server>): Promise<Claim | undefined> {
  const ledger = await connect(node)
    .then(ledgerOf)
    .catch(() => undefined);
  return ledger && claimMemo.read(ledger);
}

/** The servers are asked only once, so an id that is saved without them could never be put right. */
async function refuseAgentsWithoutServers({ agents = [] }: Context, cluster?: string): Promise<void> {
  const refuse = async (node: z.output<typeof server>): Promise<void> => {
    const claim = await claimOn(node);
    if (!claim || claim.cluster === cluster) return;
    throw new Failure(
      `${node.name}: this machine is the node ${claim.name} of a cluster that was found on no listed server. ` +
        "To take it back, list that cluster's servers in k3s:nodes, not paused. Otherwise take this node off the list.",
    );
  };
  await allReported(agents.map(refuse));
}

/** A new id for servers that have one, as after `--replace`, would cut the stack off from them and lose their token. */
async function refuseClaimedServers({ servers }: Context): Promise<void> {
  const refuse = async (node: Context["servers"][number]): Promise<void> => {
    const claim = await claimOn(node);
    if (!claim) return;
    throw new Failure(
      `${node.name}: this machine is the node ${claim.name} of another stack, or this stack's Identity is being replaced, ` +
        "which cannot be done. Remove it from that stack first; or, if the stack's state was lost, set k3s:adopt to take its nodes back.",
    );
  };
  await allReported(servers.map(refuse));
}

export const identityProvider = defineProvider<Inputs, IdentityResults, Context>({
  inputs,
  context,
  results,

  // An update would make the id unknown in preview, and so show every resource as changing.
  check: (olds, news) => ({ inputs: olds.adopt ? { ...news, adopt: true } : news }),

  async apply(given, context, previous) {
    const looking = given.adopt ? !previous?.adopt : !previous && isRestoring(context.servers);
    if (!looking && !previous) await refuseClaimedServers(context);
    const live = looking ? await liveIdentity(context) : {};
    if (looking && !live.cluster && !live.token) await refuseAgentsWithoutServers(context, previous?.cluster);
    return {
      cluster: live.cluster ?? previous?.cluster ?? randomBytes(6).toString("hex"),
      token: live.token ?? previous?.token ?? randomBytes(24).toString("hex"),
    };
  },
});
