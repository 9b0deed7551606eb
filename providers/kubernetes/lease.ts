// The one Lease that we keep in a cluster. Each call is one try, so that its caller can turn to another server.
import * as z from "zod";
import type { Machine } from "../ssh/machine";
import { emit, sh } from "../ssh/shell";
import { kubectl } from "./api";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const NAME = "k3s-pulumi";
const TIMEOUT = "--request-timeout=5s";
const SECONDS = 30;

const lease = z.object({
  metadata: z.object({
    resourceVersion: z.string().optional(),
    annotations: z.record(z.string(), z.string()).default({}),
  }),
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().optional(),
      acquireTime: z.string().optional(),
      renewTime: z.string().optional(),
    })
    .prefault({}),
});

export type Lease = z.output<typeof lease>;

/** The API accepts a Lease's times only with six decimals. */
export function microTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace("Z", "000Z");
}

/** One that does not exist yet comes back blank. */
export async function readLease(server: Machine): Promise<Lease> {
  const step = "reading the lock";
  const result = await server.attempt(step, kubectl(server, [TIMEOUT, "get", "--raw", `${LEASES}/${NAME}`]));
  return lease.parse(/\(NotFound\)/.test(result.stderr) ? { metadata: {} } : JSON.parse(server.outputOf(step, result)));
}

/** Gives nothing when the Lease has changed since `metadata.resourceVersion`. */
export async function writeLease(server: Machine, step: string, { metadata, spec }: Lease): Promise<Lease | undefined> {
  const body = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { ...metadata, name: NAME }, spec };
  const request = metadata.resourceVersion ? ["replace", "--raw", `${LEASES}/${NAME}`] : ["create", "--raw", LEASES];
  const write = sh`${emit(JSON.stringify(body))} | ${kubectl(server, [TIMEOUT, ...request, "-f", "-"])}`;
  const result = await server.attempt(step, write, SECONDS);
  if (/\((Conflict|AlreadyExists|NotFound)\)/.test(result.stderr)) return undefined;
  return lease.parse(JSON.parse(server.outputOf(step, result)));
}
