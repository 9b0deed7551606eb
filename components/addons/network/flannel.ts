// k3s's own pod network, and its absence.
import { familyOf } from "../../../config/addresses";
import type { ClusterConfig, NodeConfig } from "../../../config/cluster";
import type { Needs } from "../../../config/needs/needs";
import type { AddonsOf } from "../addon";
import { onServers, udp } from "../addon";

const WITHOUT_FLANNEL = { "flannel-backend": "none", "disable-network-policy": true };

/** Where a CNI other than k3s's own puts its plugins and their configuration. */
const CNI_DIRECTORIES = ["/etc/cni/net.d", "/opt/cni/bin"];

export function flannelBackend({ network }: ClusterConfig): string {
  return network.flannel.backend ?? (network.encryption ? "wireguard-native" : "vxlan");
}

function flannelNeeds(cluster: ClusterConfig, node: NodeConfig): Partial<Needs> {
  const backend = flannelBackend(cluster);
  const wireguardPorts = cluster.network.podCidr.map((range) => (familyOf(range) === 4 ? 51820 : 51821));
  return {
    flags: onServers(node, backend === "vxlan" ? {} : { "flannel-backend": backend }),
    links: ["cni0", "flannel*"],
    ruleMarks: ["flannel"],
    ...(backend === "vxlan" && { ports: udp(8472) }),
    ...(backend === "wireguard-native" && { ports: udp(...wireguardPorts), modules: ["wireguard"] }),
  };
}

export const flannel: AddonsOf = (cluster) => {
  const addon = { name: "k3s.flannel", path: ["network", "cni"], phase: "network" as const };
  if (cluster.network.cni === "flannel") return [{ ...addon, needs: (node) => flannelNeeds(cluster, node) }];
  return [
    {
      ...addon,
      needs: (node) => ({ flags: onServers(node, WITHOUT_FLANNEL), links: ["cni0"], directories: CNI_DIRECTORIES }),
    },
  ];
};
