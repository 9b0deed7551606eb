// Waits for something that an addon's own objects do not show, such as the work of its operator.
import * as z from "zod";
import { untilSuccess } from "../../procedures/addons/in-cluster";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({
  cluster: z.string(),
  what: z.string(),
  kubectl: z.array(z.string()),
  input: z.string().optional(),
  after: z.string(),
});

const context = z.object({ peers, seconds: z.number().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type ConditionArgs = WithContext<Inputs, Context>;

export const conditionProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  async apply({ what, kubectl, input }, { peers, seconds = 600 }) {
    await untilSuccess(await findApi(peers), what, seconds, kubectl, input);
    return {};
  },
});
