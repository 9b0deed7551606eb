import type { ClusterConfig, NodeConfig } from "../cluster";
import type { NeedsOf } from "./needs";

export const REMOVAL_HOOK_FILE = "/etc/rancher/k3s/before-removal.sh";

export function hooksOf(cluster: ClusterConfig, node: NodeConfig): ClusterConfig["hooks"] {
  return { ...cluster.hooks, ...node.hooks };
}

/**
 * Pulumi also deletes a hook's resource when the hook is dropped from the config, and it must not run then.
 * So its text is a file of the install, which by then has been taken away.
 */
export const hookNeeds: NeedsOf = (cluster, node) => {
  const content = hooksOf(cluster, node).beforeRemoval;
  return content ? { files: { [REMOVAL_HOOK_FILE]: { content, secret: true, restarts: false } } } : {};
};
