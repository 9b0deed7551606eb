// What the Nodes say of flannel.
import { canonicalHost } from "../../config/addresses";
import type { KubeNode } from "./objects";

export function internalAddresses({ status }: KubeNode): string[] {
  return status.addresses.filter(({ type }) => type === "InternalIP").map(({ address }) => address);
}

/** The address at which flannel has the others reach this Node, if that is none of the Node's own. */
export function strayFlannelAddress(node: KubeNode): string | undefined {
  const { annotations } = node.metadata;
  const announced =
    annotations["flannel.alpha.coreos.com/public-ip"] ?? annotations["flannel.alpha.coreos.com/public-ipv6"];
  const own = internalAddresses(node).map(canonicalHost);
  return announced && own.length > 0 && !own.includes(canonicalHost(announced)) ? announced : undefined;
}

/** Whether the servers have flannel use the nodes' external addresses, on purpose. */
export function usesExternalAddresses(nodes: KubeNode[]): boolean {
  const flag = /"--flannel-external-ip"(?!,"false")/;
  return nodes.some(({ metadata }) => flag.test(metadata.annotations["k3s.io/node-args"] ?? ""));
}

const LINKS: Record<string, Record<string, string> | undefined> = {
  vxlan: { "public-ip": "flannel.1", "public-ipv6": "flannel-v6.1" },
  wireguard: { "public-ip": "flannel-wg", "public-ipv6": "flannel-wg-v6" },
};

/** The links that flannel has made on this Node, going by what it has announced. */
export function flannelLinks({ metadata: { annotations } }: KubeNode): string[] {
  const links = Object.entries(LINKS[annotations["flannel.alpha.coreos.com/backend-type"] ?? ""] ?? {});
  return links.flatMap(([address, link]) => (`flannel.alpha.coreos.com/${address}` in annotations ? [link] : []));
}
