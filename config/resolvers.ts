// Which addresses answer DNS in a cluster, and which of them pods are given.
import { isIP } from "node:net";
import type { ClusterConfig } from "./cluster";
import { addressAt } from "./spans";

/** Where a node lists `dns.upstreams`. */
export const RESOLV_CONF = "/etc/rancher/k3s/resolv.conf";

/** Our key in the ConfigMap `coredns-custom`. */
export const ZONES_KEY = "k3s-pulumi.server";

export function coreDnsAddress({ serverConfig, network }: ClusterConfig): string {
  const [chosen] = [serverConfig["cluster-dns"] ?? []].flat();
  const first = typeof chosen === "string" ? /^[\da-f.:]+/i.exec(chosen)?.[0] : undefined;
  return first && isIP(first) ? first : addressAt(network.serviceCidr[0] as string, 10);
}

export function secondCoreDnsAddress(cluster: ClusterConfig): string {
  return cluster.dns.second.address ?? addressAt(coreDnsAddress(cluster), 1);
}

/** The servers that know the cluster's own names. */
export function clusterResolvers(cluster: ClusterConfig): string[] {
  return {
    coredns: [coreDnsAddress(cluster)],
    dual: [coreDnsAddress(cluster), secondCoreDnsAddress(cluster)],
    manual: cluster.dns.servers,
    none: [],
  }[cluster.dns.mode];
}

/** What a pod finds in its resolv.conf. */
export function podResolvers(cluster: ClusterConfig): string[] {
  return cluster.dns.nodeLocal ? [cluster.dns.nodeLocal.address] : clusterResolvers(cluster);
}

export function runsCoreDns({ dns }: ClusterConfig): boolean {
  return dns.mode === "coredns" || dns.mode === "dual";
}
