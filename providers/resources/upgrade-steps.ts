// The releases on the way to a distant version. One resource takes all nodes through them, because the nodes' own
// resources cannot wait for each other when Pulumi runs one at a time.
import * as z from "zod";
import { source } from "../host/artifacts/release";
import { installInputs } from "../host/k3s/settings";
import { takeUpgradeSteps } from "../procedures/cluster/upgrade-steps";
import { peers } from "../procedures/peers";
import { isRestoring } from "../procedures/restore-request";
import type { WithContext } from "../pulumi/context";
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
export type UpgradeStepsArgs = WithContext<Inputs, Context>;

export const upgradeStepsProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  follows: (news) => ({ cluster: (news as Inputs).cluster, topic: topics.any, type: "UpgradeSteps" }),
  check: (_olds, _news, { peers }) => ({ refusals: peers?.refusals }),
  async apply({ via }, { nodes, ...settings }) {
    if (!isRestoring(settings.peers.servers)) await takeUpgradeSteps(nodes, via, settings);
    return {};
  },
});
