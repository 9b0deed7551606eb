import type { ClusterConfig, NodeConfig } from "../config/cluster";
import { k3sNeeds } from "../config/needs/k3s";
import type { NodePlan } from "../config/needs/needs";
import { mergeNeeds } from "../config/needs/needs";
import { prepNeeds } from "../config/needs/prep";
import { runtimeNeeds } from "../config/needs/runtime";
import { addonNeeds } from "./addons";

export function planNode(cluster: ClusterConfig, node: NodeConfig): NodePlan {
  const asked = [k3sNeeds, prepNeeds, runtimeNeeds, addonNeeds].map((needsOf) => needsOf(cluster, node));
  return { cluster, node, needs: mergeNeeds(...asked, { flags: node.flags }) };
}
