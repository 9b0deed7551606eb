// The cluster's existence. Only this resource's create initializes one, and it is never replaced or read as missing.
import * as z from "zod";
import { source } from "../host/artifacts/release";
import { installInputs } from "../host/k3s/settings";
import { addonModes, judgeAddons } from "../procedures/adoption/addons";
import { bootstrap } from "../procedures/cluster/bootstrap";
import { fixed, fixedRefusals } from "../procedures/cluster/fixed";
import { hasOtherToken, rotateToken } from "../procedures/cluster/rotation";
import { peers } from "../procedures/peers";
import { TOKEN_CHANGE } from "../procedures/preview/k3s-changes";
import { isRestoring } from "../procedures/restore-request";
import type { WithContext } from "../pulumi/context";
import type { WithOutlook } from "../pulumi/preview";
import { defineProvider, Unfinished } from "../pulumi/provider";
import { topics } from "../pulumi/revisions";
import { isKnown } from "../pulumi/sdk-internals";
import { target } from "../ssh/target";

const inputs = z.object({
  cluster: z.string(),
  fixed,
  token: z.string(),
  adopted: z.literal(true).optional(),
  /** Filled in by `check`, which makes it known in preview. */
  laterAddons: z.array(z.string()).optional(),
});

const context = z.object({
  addons: addonModes,
  source,
  servers: z.array(installInputs),
  agents: z.array(target),
  mayHaveK3s: z.array(z.string()),
  peers,
});

const results = z.object({ unfinished: z.boolean().optional() });

/** Stored beside the inputs, so that recording it is no change. */
const FOUND_ADDONS = "__foundAddons";

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type FoundingArgs = WithContext<Inputs, Context> & WithOutlook;

export const foundingProvider = defineProvider<Inputs, z.output<typeof results>, Context>({
  results,
  inputs,
  context,

  follows: (news) => ({ cluster: (news as Inputs).cluster, topic: topics.token, type: "Founding" }),

  check(olds, news, { addons, peers }) {
    // A replacement has no old inputs to compare with.
    if (peers?.refusals) return { refusals: peers.refusals };
    const [before, after] = [olds as Partial<Inputs>, news as Inputs];
    const earlier = before.cluster ? { ...before, found: olds[FOUND_ADDONS] as string[] | undefined } : undefined;
    const { found, later, refusals } = judgeAddons(earlier, after.adopted ?? false, addonModes.parse(addons));
    const changed = fixedRefusals(before.fixed ?? {}, after.fixed).filter(({ property }) =>
      isKnown(after.fixed[property]),
    );
    return {
      inputs: { ...news, ...(later.length > 0 && { laterAddons: later }) },
      silent: { [FOUND_ADDONS]: found },
      refusals: [...changed, ...refusals],
    };
  },

  // After a revert, the servers' own resources see no change.
  effects(state, news, _context, { servers, paused }) {
    const isRotating = state.unfinished || (state.token && isKnown(news.token) && state.token !== news.token);
    const restarted = isRotating ? servers.filter((name) => !paused.includes(name)) : [];
    return restarted.map((node) => ({ node, type: "may restart", changes: [TOKEN_CHANGE] }));
  },

  async apply({ token }, founders, previous) {
    const { servers, peers } = founders;
    const rotate = (): Promise<void> =>
      rotateToken(peers, token, servers).catch((error) => Promise.reject(new Unfinished(error)));
    if (!previous || isRestoring(peers.servers)) {
      const holder = await bootstrap(founders);
      if (holder && (await hasOtherToken(holder, token, peers))) await rotate();
    } else if (token !== previous.token || previous.unfinished) await rotate();
    return {};
  },
});
