// Pods and what runs them, and why they do not run.
import * as z from "zod";

const labels = z.record(z.string(), z.string()).default({});
const metadata = z.object({
  name: z.string(),
  namespace: z.string().default(""),
  labels,
  annotations: labels,
  deletionTimestamp: z.string().optional(),
});
const explained = z.object({ reason: z.string().optional(), message: z.string().optional() });
const containers = z
  .array(
    z.object({
      image: z.string(),
      restartCount: z.number().default(0),
      state: z.object({ waiting: explained.optional() }).prefault({}),
    }),
  )
  .default([]);

export const kubePod = z.object({
  metadata,
  spec: z.object({ nodeName: z.string().optional() }),
  status: explained.extend({
    phase: z.string().optional(),
    podIPs: z.array(z.object({ ip: z.string() })).default([]),
    conditions: z.array(explained.extend({ type: z.string(), status: z.string() })).default([]),
    initContainerStatuses: containers,
    containerStatuses: containers,
  }),
});

const count = z.number().default(0);

/** A Deployment, a DaemonSet or a StatefulSet. */
export const kubeWorkload = z
  .object({
    kind: z.string().default("Deployment"),
    metadata,
    spec: z.object({ replicas: z.number().optional(), selector: z.object({ matchLabels: labels }) }),
    status: z.object({ availableReplicas: count, desiredNumberScheduled: count, numberAvailable: count }).prefault({}),
  })
  .transform(({ kind, metadata, spec, status }) => ({
    kind,
    metadata,
    selector: spec.selector.matchLabels,
    wanted: spec.replicas ?? status.desiredNumberScheduled,
    available: status.availableReplicas + status.numberAvailable,
  }));

export type KubePod = z.output<typeof kubePod>;
export type Workload = z.output<typeof kubeWorkload>;

export function isPodReady({ status }: KubePod): boolean {
  return status.conditions.some((condition) => condition.type === "Ready" && condition.status === "True");
}

export function podsOf({ metadata, selector }: Workload, pods: KubePod[]): KubePod[] {
  const matches = (own: Record<string, string>): boolean =>
    Object.entries(selector).every(([name, value]) => own[name] === value);
  return pods.filter((pod) => pod.metadata.namespace === metadata.namespace && matches(pod.metadata.labels));
}

export interface Stuck {
  /** Completes a sentence about the pod. */
  why: string;
  lacksImage?: boolean;
}

/** Some pods fail once or twice while what they need is still starting, as the job that installs Traefik does. */
const CRASHES = 3;

/** Nothing for a pod that runs, is on its way, or is going. */
export function whyStuck({ metadata, status }: KubePod): Stuck | undefined {
  if (metadata.deletionTimestamp) return undefined;
  for (const { image, restartCount, state } of [...status.initContainerStatuses, ...status.containerStatuses]) {
    const { reason = "", message } = state.waiting ?? {};
    if (/ImagePull|ImageNeverPull|InvalidImageName/.test(reason))
      return { why: `cannot pull the image ${image}`, lacksImage: true };
    if (reason === "CrashLoopBackOff" && restartCount >= CRASHES) return { why: "keeps crashing" };
    if (/Error$/.test(reason)) return { why: `cannot start (${message ?? reason})` };
  }
  const unplaced = status.conditions.find(({ reason }) => reason === "Unschedulable");
  return unplaced && { why: `fits no node (${unplaced.message?.replace(/\.? (no new claims|preemption:).*/, "")})` };
}
