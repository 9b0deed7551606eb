// The parts that our own workloads in kube-system have in common.
import type { KubeObject } from "./object";

export const TOLERATE_ALL = [{ operator: "Exists" }];

export const labelsOf = (name: string): Record<string, string> => ({ "app.kubernetes.io/name": name });

export function inKubeSystem(apiVersion: string, kind: string, name: string, fields: object = {}): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace: "kube-system" }, ...fields };
}

/** A change of `annotations` restarts the pods. */
export function workload(
  kind: "DaemonSet" | "Deployment",
  name: string,
  annotations: object | undefined,
  pod: object,
  spec: object = {},
): KubeObject {
  const template = { metadata: { labels: labelsOf(name), ...(annotations && { annotations }) }, spec: pod };
  return inKubeSystem("apps/v1", kind, name, {
    spec: { selector: { matchLabels: labelsOf(name) }, template, ...spec },
  });
}

export function accountWith(name: string, rules: object[]): KubeObject[] {
  const apiGroup = "rbac.authorization.k8s.io";
  const role = { apiVersion: `${apiGroup}/v1`, metadata: { name: `k3s-pulumi:${name}` } };
  return [
    inKubeSystem("v1", "ServiceAccount", name),
    { ...role, kind: "ClusterRole", rules },
    {
      ...role,
      kind: "ClusterRoleBinding",
      roleRef: { apiGroup, kind: "ClusterRole", name: role.metadata.name },
      subjects: [{ kind: "ServiceAccount", name, namespace: "kube-system" }],
    },
  ];
}
