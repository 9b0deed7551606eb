import { isDeepStrictEqual } from "node:util";
import { familyOf } from "../addresses";
import type { ClusterConfig } from "../cluster";
import type { Problem } from "../problems";
import { network as section } from "../sections/network";
import { when } from "../problems";

export function checkNetwork({ network, serverConfig, nodes }: ClusterConfig): Problem[] {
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
    ...when(
      replacesProxy && new Set(nodes.map(({ flags }) => flags["lb-server-port"] ?? 6444)).size > 1,
      ["network", "cilium", "kubeProxyReplacement"],
      "needs the same lb-server-port on every node",
    ),
  ];
}
