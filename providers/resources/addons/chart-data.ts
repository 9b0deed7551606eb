import * as z from "zod";
import { protectFromUpgrades } from "../../procedures/addons/chart-data";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({ cluster: z.string(), release: z.string(), revision: z.number() });

const context = z.object({ peers });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type ChartDataArgs = WithContext<Inputs, Context>;

/** Follows each revision of a release, and keeps later ones from pruning what holds data. */
export const chartDataProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  async apply({ release }, { peers }) {
    await protectFromUpgrades(await findApi(peers), release);
    return {};
  },
});
