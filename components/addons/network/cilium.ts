import { familyOf } from "../../../config/addresses";
import type { ClusterConfig, NodeConfig } from "../../../config/cluster";
import { apiPortOf } from "../../../config/cluster";
import type { Flags } from "../../../config/flags";
import { argumentOf } from "../../../config/flags";
import type { Values } from "../../../config/sections/addon-options";
import { isMap } from "../../../config/values";
import type { AddonsOf } from "../addon";
import { lifecycleOf, tcp, udp } from "../addon";
import { upstreamRelease } from "../upstream-chart";

const USUAL_BALANCER_PORT = 6444;

/** The chart's own size for IPv6, /120, suits only a pool of /104 or longer: a pool can have 2^16 slices at most. */
function usualIpv6Size({ ipam }: Values): number {
  const { mode = "cluster-pool", operator } = isMap(ipam) ? ipam : {};
  return mode !== "cluster-pool" || (isMap(operator) && "clusterPoolIPv6PodCIDRList" in operator) ? 120 : 64;
}

function addressValues({ network, serverConfig }: ClusterConfig): Values {
  const setting = (name: string): string | undefined => argumentOf(serverConfig["kube-controller-manager-arg"], name);
  const pools = network.podCidr.flatMap((range): [string, unknown][] => {
    const family = familyOf(range);
    const size = setting(`node-cidr-mask-size-ipv${family}`) ?? setting("node-cidr-mask-size");
    return [
      [`clusterPoolIPv${family}PodCIDRList`, [range]],
      [`clusterPoolIPv${family}MaskSize`, Number(size ?? (family === 4 ? 24 : usualIpv6Size(network.cilium.values)))],
    ];
  });
  const uses = (family: number): Values => ({ enabled: network.podCidr.some((range) => familyOf(range) === family) });
  return { ipv4: uses(4), ipv6: uses(6), ipam: { operator: Object.fromEntries(pools) } };
}

/** A server has its API on the port after `https-listen-port`, and an agent wherever `lb-server-port` says. */
function localApiPort(cluster: ClusterConfig): number {
  const [given] = cluster.nodes.flatMap(({ flags }) => flags["lb-server-port"] ?? []);
  return Number(given ?? apiPortOf(cluster) + 1);
}

function flagsOf(cluster: ClusterConfig, { role }: NodeConfig): Flags {
  const { kubeProxyReplacement, values } = cluster.network.cilium;
  if (!kubeProxyReplacement) return {};
  if (role === "server") return { "disable-kube-proxy": true };
  const port = localApiPort(cluster);
  return port === USUAL_BALANCER_PORT || "k8sServicePort" in values ? {} : { "lb-server-port": port };
}

function valuesOf(cluster: ClusterConfig): Values {
  const { network, dns, nodes } = cluster;
  const { kubeProxyReplacement, hubble } = network.cilium;
  return {
    ...addressValues(cluster),
    operator: { replicas: Math.min(2, nodes.length), rollOutPods: true },
    rollOutCiliumPods: true,
    kubeProxyReplacement,
    // Until Cilium runs, nothing serves the API's Service address. k3s has the API on this port on every node.
    ...(kubeProxyReplacement && {
      k8sServiceHost: familyOf(network.serviceCidr[0] as string) === 4 ? "127.0.0.1" : "::1",
      k8sServicePort: localApiPort(cluster),
    }),
    ...(kubeProxyReplacement && dns.nodeLocal && { dnsProxy: { enableTransparentMode: false } }),
    ...(network.encryption && { encryption: { enabled: true, type: "wireguard" } }),
    hubble: {
      enabled: hubble,
      relay: { enabled: hubble },
      ui: { enabled: hubble },
      peerService: { clusterDomain: network.domain },
    },
  };
}

export const cilium: AddonsOf = (cluster) => {
  const { cni, encryption, cilium: settings } = cluster.network;
  if (cni !== "cilium") return [];
  const path = ["network", "cilium"];
  const usual = { name: "cilium", namespace: "kube-system", chart: "cilium", repository: "https://helm.cilium.io/" };
  return [
    {
      name: "cilium",
      path,
      phase: "network",
      ...lifecycleOf(cluster, settings),
      needs: (node) => ({
        flags: flagsOf(cluster, node),
        modules: encryption ? ["wireguard"] : [],
        ports: [...udp(8472), ...tcp(4240), ...(encryption ? udp(51871) : []), ...(settings.hubble ? tcp(4244) : [])],
        // Pods' `lxc*` links go with their pods, and that pattern would take in LXC's own bridge.
        links: ["cilium_*", "lxc_health"],
        ruleMarks: ["cilium"],
        directories: ["/run/cilium", "/var/lib/cilium"],
      }),
      steps: (read) => [{ release: upstreamRelease(read, path, settings, { ...usual, values: valuesOf(cluster) }) }],
    },
  ];
};
