// The last resource of a cluster with `k3s:verify`: an `up` that has changed nodes or the network must pass its checks.
import * as z from "zod";
import { Failure, progress, withHeartbeat } from "../common/report";
import { runOf } from "../procedures/run";
import { verifyCluster } from "../procedures/verify";
import { verifiedCluster } from "../procedures/verify/plan";
import { hasPassed, renderResults } from "../procedures/verify/result";
import type { WithContext } from "../pulumi/context";
import { defineProvider, Unfinished } from "../pulumi/provider";
import { topics } from "../pulumi/revisions";

const inputs = z.object({ cluster: z.string() });
const context = z.object({ verified: verifiedCluster, seconds: z.number() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type VerificationArgs = WithContext<Inputs, Context>;

/** A preview knows of an edit. That a node is repaired or finished shows only in the run itself. */
function hasChanged(cluster: string): boolean {
  const { revisions, hasChangedNodes } = runOf({ cluster });
  return hasChangedNodes || revisions?.before[topics.any]?.revision !== revisions?.now?.[topics.any]?.revision;
}

async function requireWorking({ verified, seconds }: Context): Promise<void> {
  const warn = (message: string): void => progress("cluster", `warning: ${message}`);
  const results = await withHeartbeat("cluster", () => "verifying", verifyCluster(verified, { seconds, warn }));
  if (hasPassed(results)) return progress("cluster", `verified:\n${renderResults(results)}`);
  const advice = "Nothing was rolled back. Fix the cause, and run `pulumi up` again.";
  throw new Failure(`cluster: the checks of k3s:verify fail:\n${renderResults(results)}\n${advice}`);
}

export const verificationProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  follows: (news) => ({ cluster: String(news.cluster), topic: topics.any, type: "Verification" }),
  outdated: (state) => hasChanged(String(state.cluster)),
  // A failure is kept in the state, so that the next `up` is not green merely because it changes nothing.
  apply: (_inputs, given) =>
    requireWorking(given).then(
      () => ({}),
      (error) => Promise.reject(new Unfinished(error)),
    ),
});
