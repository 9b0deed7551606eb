// The cluster's existence. Only this resource's create initializes one, and it is never replaced or read as missing.
import * as z from "zod";
import { source } from "../host/artifacts/release";
import { installInputs } from "../host/k3s/settings";
import { bootstrap } from "../procedures/cluster/bootstrap";
import { fixed, fixedRefusals } from "../procedures/cluster/fixed";
import { rotateToken } from "../procedures/cluster/rotation";
import { peers } from "../procedures/peers";
import { isRestoring } from "../procedures/restore-request";
import type { WithContext } from "../pulumi/context";
import { defineProvider, Unfinished } from "../pulumi/provider";
import { topics } from "../pulumi/revisions";
import { isKnown } from "../pulumi/sdk-internals";

const inputs = z.object({
  cluster: z.string(),
  fixed,
  token: z.string(),
  adopted: z.literal(true).optional(),
});

const context = z.object({
  destroyAdopted: z.boolean(),
  source,
  servers: z.array(installInputs),
  admitted: z.array(z.string()),
  peers,
});

const results = z.object({ unfinished: z.boolean().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type FoundingArgs = WithContext<Inputs, Context>;

export const foundingProvider = defineProvider<Inputs, z.output<typeof results>, Context>({
  results,
  inputs,
  context,

  follows: (news) => ({ cluster: (news as Inputs).cluster, topic: topics.token, type: "Founding" }),

  check(olds, news, { destroyAdopted, peers }) {
    // A replacement has no old inputs to compare with.
    if (peers?.refusals) return { refusals: peers.refusals };
    const [before, after] = [olds as Partial<Inputs>, news as Inputs];
    const reason = "Keep k3s:adopt, which guards this cluster against destroy, or set k3s:removal.destroyAdopted.";
    const unguarded = before.adopted && !after.adopted && !destroyAdopted ? [{ property: "adopt", reason }] : [];
    const changed = fixedRefusals(before.fixed ?? {}, after.fixed).filter(({ property }) =>
      isKnown(after.fixed[property]),
    );
    return { refusals: [...changed, ...unguarded] };
  },

  async apply({ token }, founders, previous) {
    const { servers, peers } = founders;
    if (!previous || isRestoring(peers.servers)) await bootstrap(founders);
    else if (token !== previous.token || previous.unfinished)
      await rotateToken(peers, token, servers).catch((error) => Promise.reject(new Unfinished(error)));
    return {};
  },
});
