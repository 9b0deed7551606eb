// Waits for something that an addon's own objects do not show, such as the work of its operator.
import * as z from "zod";
import type { Api } from "../cluster/api";
import { lastLine } from "../cluster/api";
import { defineProvider } from "../lifecycle";
import { waitUntil } from "../wait";
import { apiOf, inCluster } from "./in-cluster";

const inputs = z.object({
  ...inCluster,
  what: z.string(),
  kubectl: z.array(z.string()),
  input: z.string().optional(),
  after: z.string(),
  __seconds: z.number().optional(),
});

export type ConditionInputs = z.output<typeof inputs>;

/** The pods that are neither running nor done, which is nearly always why an addon is not ready. */
export async function troubledPods(api: Api): Promise<string> {
  const { stdout } = await api.attempt("listing pods", ["get", "pods", "--all-namespaces", "--output=wide"]);
  const rows = stdout.split("\n").filter((row) => row && !/ (\d+)\/\1 +Running | Completed /.test(row));
  const advice = "Mend the cause and run `pulumi up` again.";
  return rows.length > 1 ? ["These pods are not ready:", ...rows.slice(0, 16), advice].join("\n") : advice;
}

export function untilSuccess(api: Api, what: string, seconds: number, args: string[], input?: string): Promise<void> {
  return waitUntil({ node: "cluster", what, seconds, explain: () => troubledPods(api) }, async () => {
    const result = await api.attempt(`waiting for ${what}`, args, { input });
    return result.status === 0 ? undefined : lastLine(result);
  });
}

export const conditionProvider = defineProvider<ConditionInputs>({
  inputs,
  async apply({ what, kubectl, input, __seconds = 600, ...context }) {
    await untilSuccess(await apiOf(context), what, __seconds, kubectl, input);
    return {};
  },
});
