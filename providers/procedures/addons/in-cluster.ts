// How a cluster's addon resources read Kubernetes objects. They do so in `apply` only, so no delete needs the cluster.
import * as z from "zod";
import { waitUntil } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import { lastLine } from "../../kubernetes/api";

export const metadata = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  annotations: z.record(z.string(), z.string()).default({}),
  deletionTimestamp: z.string().optional(),
  ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
});

const conditions = z.array(z.object({ type: z.string(), status: z.string() })).default([]);

export const anyObject = z.object({ metadata });
export const node = z.object({ metadata, status: z.object({ conditions }) });

export const pod = z.object({
  metadata,
  spec: z.object({ nodeName: z.string().optional(), hostNetwork: z.boolean().optional(), dnsPolicy: z.string() }),
  status: z.object({ conditions, phase: z.string().optional(), startTime: z.string().optional() }),
});

export type AnyObject = z.output<typeof anyObject>;
export type Pod = z.output<typeof pod>;

export function isReady({ status }: z.output<typeof node>): boolean {
  return status.conditions.some((condition) => condition.type === "Ready" && condition.status === "True");
}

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
  return rows.length > 1 ? ["These pods are not ready:", ...rows.slice(0, 16)].join("\n") : "";
}

export function untilSuccess(api: Api, what: string, seconds: number, args: string[], input?: string): Promise<void> {
  return waitUntil({ node: "cluster", what, seconds, explain: () => troubledPods(api) }, async () => {
    const result = await api.attempt(`waiting for ${what}`, args, { input });
    return result.status === 0 ? undefined : lastLine(result);
  });
}
