// The releases on the way to a distant version. One resource takes all nodes through them, because the nodes' own
// resources cannot wait for each other when Pulumi runs one at a time.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Refusal } from "../common/report";
import { source } from "../host/artifacts/release";
import { installInputs } from "../host/k3s/settings";
import { takeUpgradeSteps } from "../procedures/cluster/upgrade-steps";
import { peers } from "../procedures/peers";
import { isRestoring } from "../procedures/restore-request";
import { runOf } from "../procedures/run";
import type { WithContext } from "../pulumi/context";
import type { WithOutlook } from "../pulumi/preview";
import { defineProvider } from "../pulumi/provider";
import { topics } from "../pulumi/revisions";

const inputs = z.object({
  cluster: z.string(),
  via: z.array(z.string()),
  /** Of the nodes that are not paused, so that one that comes back takes the steps too. */
  versions: z.record(z.string(), z.string()),
});

const context = z.object({
  nodes: z.array(installInputs),
  peers,
  source,
  adopt: z.boolean(),
  waive: z.array(z.string()),
});

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type UpgradeStepsArgs = WithContext<Inputs, Context> & WithOutlook;

/** The steps reach every node, and only the Roster remembers them if the run fails. */
function stepsWithoutRoster(before: Partial<Inputs>, after: Inputs): Refusal[] {
  const isSame = isDeepStrictEqual([before.via, before.versions], [after.via, after.versions]);
  if (isSame || runOf(after).revisions) return [];
  const reason = "k3s:upgrade.via changes every node. Run `pulumi up` without --target or --exclude.";
  return [{ property: "via", reason }];
}

export const upgradeStepsProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  follows: (news) => ({ cluster: (news as Inputs).cluster, topic: topics.any, type: "UpgradeSteps" }),
  check: (olds, news, { peers }) => ({ refusals: peers?.refusals ?? stepsWithoutRoster(olds, news as Inputs) }),
  // For a run that goes on after a failed one, and leaves a node's own resource out.
  effects(state, news) {
    const before = state.unfinished ? {} : ((state as Partial<Inputs>).versions ?? {});
    const changes = [{ topic: "upgrade.via", text: "it may have steps of upgrade.via to take" }];
    return Object.entries((news as Inputs).versions)
      .filter(([node, version]) => before[node] !== version)
      .map(([node]) => ({ node, type: "may restart", changes, isFallback: true }));
  },
  async apply({ via }, { nodes, ...settings }) {
    if (!isRestoring(settings.peers.servers)) await takeUpgradeSteps(nodes, via, settings);
    return {};
  },
});
