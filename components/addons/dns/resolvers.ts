// What the kubelets and k3s's own CoreDNS are told.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig, NodeConfig } from "../../../config/cluster";
import type { Needs } from "../../../config/needs/needs";
import { clusterResolvers, podResolvers, RESOLV_CONF, runsCoreDns, ZONES_KEY } from "../../../config/resolvers";
import { fingerprint } from "../../../providers/common/fingerprint";
import { K3sResource } from "../../../providers/pulumi/resource";
import type { ClusterDnsArgs } from "../../../providers/resources/addons/cluster-dns";
import type { AddonsOf, AddonWiring } from "../addon";
import type { Resources } from "../deployer";
import { inKubeSystem } from "../objects/system";
import { customServers, renderCorefile } from "./corefile";

function needsOf(cluster: ClusterConfig, { role }: NodeConfig): Partial<Needs> {
  const { mode, nodeLocal, upstreams } = cluster.dns;
  const content = upstreams.map((address) => `nameserver ${address}\n`).join("");
  return {
    flags: {
      // k3s's own `cluster-dns` would also move the Service of its CoreDNS.
      ...((nodeLocal || mode !== "coredns") && { "kubelet-arg": [`cluster-dns=${podResolvers(cluster).join(",")}`] }),
      ...(role === "server" && !runsCoreDns(cluster) && { disable: ["coredns"] }),
      ...(content && { "resolv-conf": RESOLV_CONF }),
    },
    files: content ? { [RESOLV_CONF]: { content, mode: "0644" } } : {},
  };
}

export const resolvers: AddonsOf = (cluster) => [
  { name: "k3s.resolvers", path: ["dns"], phase: "dns", needs: (node) => needsOf(cluster, node) },
];

export const customZones: AddonsOf = (cluster) => {
  const servers = customServers(cluster);
  if (servers.length === 0 || !runsCoreDns(cluster)) return [];
  const data = { [ZONES_KEY]: renderCorefile(servers) };
  const objects = [inKubeSystem("v1", "ConfigMap", "coredns-custom", { data })];
  return [{ name: "k3s.zones", path: ["dns"], phase: "dns", steps: () => [{ objects, shared: true }] }];
};

/** Brings what already runs, CoreDNS and pods, in line with the DNS settings. */
export function createClusterDns(wiring: AddonWiring, after: Resources): pulumi.Resource {
  const { name, cluster, asChild, peers } = wiring;
  const { upstreams, redirects, zones } = cluster.dns;
  const hasZones = customZones(cluster).length > 0;
  const isCustom = hasZones || (upstreams.length > 0 && runsCoreDns(cluster));
  const inputs = {
    cluster: peers.cluster,
    nameservers: [...new Set([...podResolvers(cluster), ...clusterResolvers(cluster)])],
    coreDns: isCustom ? fingerprint({ upstreams, redirects, zones }).slice(0, 16) : undefined,
    zones: hasZones || undefined,
    __peers: peers,
  };
  return new K3sResource<ClusterDnsArgs>("ClusterDns", name, inputs, { ...asChild, dependsOn: after });
}
