import { isDeepStrictEqual } from "node:util";
import { familyOf, prefixOf } from "../addresses";
import type { ClusterConfig } from "../cluster";
import { apiPortOf } from "../cluster";
import { argumentOf } from "../flags";
import type { Problem } from "../problems";
import { network as section } from "../sections/network";
import { when } from "../problems";

/** Cilium has one port for the API on every node, and a server has its own on only these two. */
function checkLocalApiPort(cluster: ClusterConfig): Problem[] {
  const { cni, cilium } = cluster.network;
  if (cni !== "cilium" || !cilium.kubeProxyReplacement || "k8sServicePort" in cilium.values) return [];
  const given = [...new Set(cluster.nodes.flatMap(({ flags }) => flags["lb-server-port"] ?? []))];
  const port = apiPortOf(cluster);
  return when(
    given.length > 1 || given.some((one) => one !== port && one !== port + 1),
    ["network", "cilium", "kubeProxyReplacement"],
    `needs the API at ${port + 1} on every node, as the servers have it; remove lb-server-port`,
  );
}

/** Kubernetes and Cilium both cut an IPv6 range into 2^16 slices at most. */
function checkIpv6Slices({ network, serverConfig }: ClusterConfig): Problem[] {
  const setting = (name: string): string | undefined => argumentOf(serverConfig["kube-controller-manager-arg"], name);
  if (setting("allocate-node-cidrs") === "false") return [];
  const slice = Number(setting("node-cidr-mask-size-ipv6") ?? setting("node-cidr-mask-size") ?? 64);
  return network.podCidr.flatMap((range) =>
    when(
      familyOf(range) === 6 && slice - prefixOf(range) > 16,
      ["network", "podCidr"],
      `${range} is too large for a /${slice} on each node; use at most a /${slice - 16}`,
    ),
  );
}

export function checkNetwork(cluster: ClusterConfig): Problem[] {
  const { network, serverConfig } = cluster;
  const { cni, encryption, flannel, calico, cilium, podCidr } = network;
  const usual = section.parse({});
  const unused = (["flannel", "calico", "cilium"] as const).filter(
    (other) => other !== cni && !isDeepStrictEqual(network[other], usual[other]),
  );
  const byManifest = cni === "calico" && calico.install === "manifest";
  const replacesProxy = cni === "cilium" && cilium.kubeProxyReplacement;
  const forOperator = ["chart", "repository"].some((key) => key in calico) || Object.keys(calico.values).length > 0;
  return [
    ...unused.map((other) => ({
      path: ["network", other],
      message: `has no effect without k3s:network.cni: ${other}`,
    })),
    ...when(
      encryption && cni === "none",
      ["network", "encryption"],
      "has no effect with k3s:network.cni: none; remove it, and turn encryption on in your own CNI",
    ),
    ...when(
      encryption && cni === "flannel" && flannel.backend && flannel.backend !== "wireguard-native",
      ["network", "flannel", "backend"],
      "does not encrypt; remove it, or k3s:network.encryption",
    ),
    ...when(
      byManifest && podCidr.map(familyOf).includes(6),
      ["network", "calico", "install"],
      "must be operator for IPv6",
    ),
    ...when(
      byManifest && forOperator,
      ["network", "calico", "install"],
      "must be operator for chart, repository and values",
    ),
    ...when(
      cni !== "flannel" && cni !== "none" && serverConfig["disable-network-policy"] === false,
      ["serverConfig", "disable-network-policy"],
      "k3s's policy controller works only with flannel; remove this",
    ),
    ...when(
      serverConfig["disable-kube-proxy"] === !replacesProxy && cni === "cilium" && !cilium.values.kubeProxyReplacement,
      ["serverConfig", "disable-kube-proxy"],
      "use k3s:network.cilium.kubeProxyReplacement",
    ),
    ...checkLocalApiPort(cluster),
    ...checkIpv6Slices(cluster),
  ];
}
