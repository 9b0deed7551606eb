// The cordon of a node in maintenance. Unlike that of a restart, it outlasts the run.
import type { Api } from "./api";
import { CORDON_ANNOTATION, isCordonedByUs } from "./drain";
import type { KubeNode } from "./objects";

const MAINTENANCE_ANNOTATION = "k3s-pulumi/maintenance";

/** The annotation's value when the user had cordoned the Node before, so that it stays cordoned afterwards. */
const WAS_CORDONED = "was-cordoned";

export function isInMaintenance(node: KubeNode): boolean {
  return MAINTENANCE_ANNOTATION in node.metadata.annotations;
}

export function isHeld(node: KubeNode): boolean {
  return isInMaintenance(node) && node.spec.unschedulable === true;
}

export async function beginMaintenance(api: Api, node: KubeNode): Promise<void> {
  if (isHeld(node)) return;
  const isUsersCordon = node.spec.unschedulable && !isCordonedByUs(node);
  const annotations = { [MAINTENANCE_ANNOTATION]: isUsersCordon ? WAS_CORDONED : "true", [CORDON_ANNOTATION]: null };
  await api.patchNode(node.metadata.name, { metadata: { annotations }, spec: { unschedulable: true } });
}

export async function endMaintenance(api: Api, { metadata }: KubeNode): Promise<void> {
  const staysCordoned = metadata.annotations[MAINTENANCE_ANNOTATION] === WAS_CORDONED;
  await api.patchNode(metadata.name, {
    metadata: { annotations: { [MAINTENANCE_ANNOTATION]: null } },
    ...(!staysCordoned && { spec: { unschedulable: null } }),
  });
}
