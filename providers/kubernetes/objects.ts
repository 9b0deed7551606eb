// The parts of Kubernetes's and etcd's answers that we read.
import * as z from "zod";
import { version } from "../../config/version";

const strings = z.record(z.string(), z.string()).default({});
const taint = z.looseObject({ key: z.string(), value: z.string().optional(), effect: z.string() });
const condition = z.object({
  type: z.string(),
  status: z.string(),
  message: z.string().optional(),
  lastHeartbeatTime: z.string().nullish(),
});

export const kubeNode = z.object({
  metadata: z.object({
    name: z.string(),
    resourceVersion: z.string().optional(),
    labels: strings,
    annotations: strings,
  }),
  spec: z.object({ unschedulable: z.boolean().optional(), taints: z.array(taint).default([]) }).prefault({}),
  status: z
    .object({
      conditions: z.array(condition).default([]),
      addresses: z.array(z.object({ type: z.string(), address: z.string() })).default([]),
      images: z.array(z.object({ names: z.array(z.string()).nullish() })).optional(),
      nodeInfo: z.object({ kubeletVersion: z.string() }).optional(),
    })
    .prefault({}),
});

export type KubeNode = z.output<typeof kubeNode>;
export type Taint = z.output<typeof taint>;

export function conditionOf(node: KubeNode | undefined, type: string): z.output<typeof condition> | undefined {
  return node?.status.conditions.find((candidate) => candidate.type === type);
}

export function isReady(node: KubeNode | undefined): boolean {
  return conditionOf(node, "Ready")?.status === "True";
}

export function isServerNode({ metadata }: KubeNode): boolean {
  return "node-role.kubernetes.io/control-plane" in metadata.labels;
}

export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.object({ items: z.array(item).nullish() }).transform(({ items }) => items ?? []);
}

/** k3s names a member after its Node, with eight hex digits added. One that has not started yet has no name. */
export const memberList = z
  .object({ members: z.array(z.object({ name: z.string().default(""), isLearner: z.boolean().default(false) })) })
  .transform(({ members }) =>
    members.map(({ name, isLearner }) => ({ name, nodeName: name.replace(/-[0-9a-f]{8}$/, ""), isLearner })),
  );

export type Member = z.output<typeof memberList>[number];

/** Under `with-node-id`, or by an old release, a member is named otherwise. Its Node then says which it is. */
export function withNodeNames(members: Member[], nodes: KubeNode[]): Member[] {
  return members.map((member) => {
    const owners = nodes
      .filter(({ metadata }) => member.name && metadata.annotations["etcd.k3s.cattle.io/node-name"] === member.name)
      .map(({ metadata }) => metadata.name);
    // A k3s that once started without its config file has left a second Node with the same annotation.
    return owners.includes(member.nodeName) ? member : { ...member, nodeName: owners[0] ?? member.nodeName };
  });
}

export function releaseOf(node: KubeNode | undefined): string | undefined {
  return version.safeParse(node?.status.nodeInfo?.kubeletVersion).data;
}
