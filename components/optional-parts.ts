// The resources that a node has only with some settings, by the parts of its ledger that they own.
import type { ClusterConfig, NodeConfig } from "../config/cluster";
import { needsCniPlugins, runtimeOf } from "../config/needs/container-runtime";

type Part = "swap" | "cni-plugins" | "runtime" | "runtime-settings" | "user-kubeconfig";

export function optionalParts(cluster: ClusterConfig, node: NodeConfig): Record<Part, boolean> {
  const hasOwnRuntime = runtimeOf(cluster, node).type !== "embedded";
  return {
    swap: node.prep.swap !== "keep",
    "cni-plugins": needsCniPlugins(cluster, node),
    runtime: hasOwnRuntime,
    "runtime-settings": hasOwnRuntime,
    "user-kubeconfig": cluster.userKubeconfig && node.role === "server",
  };
}

export function unwantedParts(cluster: ClusterConfig, node: NodeConfig): string[] {
  return Object.entries(optionalParts(cluster, node)).flatMap(([part, isWanted]) => (isWanted ? [] : part));
}
