import type { ClusterConfig, NodeConfig } from "../config/cluster";
import { k3sNeeds, prepNeeds } from "../config/needs/k3s";
import type { NodePlan } from "../config/needs/needs";
import { mergeNeeds } from "../config/needs/needs";
import { runtimeNeeds } from "../config/needs/runtime";
import { addonNeeds, fixedByAddons } from "./addons/node-needs";

export function planNode(cluster: ClusterConfig, node: NodeConfig): NodePlan {
  const asked = [k3sNeeds, prepNeeds, runtimeNeeds, addonNeeds].map((needsOf) => needsOf(cluster, node));
  return { cluster, node, needs: mergeNeeds(...asked, { flags: node.flags }) };
}

export function fixedAtCreation(cluster: ClusterConfig): Record<string, string> {
  const { network, serverConfig, dataDir, nodeNames } = cluster;
  const clusterDns = [serverConfig["cluster-dns"] ?? []].flat().filter((address) => typeof address === "string");
  return {
    "network.podCidr": network.podCidr.join(","),
    "network.serviceCidr": network.serviceCidr.join(","),
    "network.domain": network.domain,
    "network.cni": network.cni,
    "serverConfig.cluster-dns": clusterDns.join(","),
    secretsEncryption: String(cluster.secretsEncryption || serverConfig["secrets-encryption"] === true),
    dataDir,
    nodeNames,
    datastore: cluster.datastore.type,
    ...fixedByAddons(cluster),
  };
}
