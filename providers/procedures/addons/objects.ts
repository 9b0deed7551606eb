// The fields of Kubernetes objects that the addons' resources read.
import * as z from "zod";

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
