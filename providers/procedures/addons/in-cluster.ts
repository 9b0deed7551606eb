// What the addons' resources share. They act in `apply` only, so no delete ever needs the cluster.
import * as z from "zod";
import { waitUntil } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import { lastLine } from "../../kubernetes/api";

export async function itemsAt<T>(api: Api, path: string, item: z.ZodType<T>): Promise<T[]> {
  return (await api.get(path, z.object({ items: z.array(item) }))).items;
}

export async function existsInKubeSystem(api: Api, object: string): Promise<boolean> {
  const args = ["get", "--namespace=kube-system", object, "--ignore-not-found", "--output=name"];
  return (await api.kubectl(`looking for ${object}`, args)).trim() !== "";
}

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
