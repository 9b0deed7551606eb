import type { ClusterConfig, NodeConfig } from "../cluster";
import type { ContainerRuntime } from "../sections/container-runtime";
import { KNOWN_RUNTIMES } from "../sections/container-runtime";
import { definedFlags } from "./k3s";
import type { NeedsOf } from "./needs";

/** The node's runtime, with the usual socket and service filled in. */
export function runtimeOf(cluster: ClusterConfig, node: NodeConfig): ContainerRuntime & { program?: string } {
  const given = node.runtime ?? cluster.runtime;
  return given.type === "embedded" || given.type === "cri" ? given : { ...KNOWN_RUNTIMES[given.type], ...given };
}

export function needsCniPlugins(cluster: ClusterConfig, node: NodeConfig): boolean {
  return (
    cluster.cniPlugins.enabled ?? (runtimeOf(cluster, node).type !== "embedded" || cluster.network.cni !== "flannel")
  );
}

export const containerRuntimeNeeds: NeedsOf = (cluster, node) => {
  const { type, socket } = runtimeOf(cluster, node);
  const isImplied = socket === undefined || (type === "docker" && socket === KNOWN_RUNTIMES.docker.socket);
  return {
    flags: definedFlags({
      docker: type === "docker" || undefined,
      "container-runtime-endpoint": isImplied ? undefined : `unix://${socket}`,
    }),
    // Held by the install too, so that switching the standard plugins off does not take the CNI's own along.
    directories: cluster.network.cni === "flannel" ? [] : ["/opt/cni/bin"],
  };
};
