// The listed nodes, as the API and their own machines show them.
import { claimMemo } from "../../host/claim/claim";
import type { HostNetwork } from "../../host/k3s/flannel";
import { hostNetwork, interfaceAdvice } from "../../host/k3s/flannel";
import type { Api } from "../../kubernetes/api";
import { flannelLinks, internalAddresses, strayFlannelAddress, usesExternalAddresses } from "../../kubernetes/flannel";
import type { KubeNode } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { connectIfThere } from "../../ssh/pool";
import type { ListedNode } from "./plan";

export interface NodeView {
  /** Its key in the stack file. */
  name: string;
  nodeName: string;
  listed: ListedNode;
  /** Absent when the cluster has no such Node. */
  live?: KubeNode;
  /** Absent when SSH does not answer, which alone is no fault of the cluster. */
  machine?: Machine;
  network?: HostNetwork;
}

export async function viewNodes(api: Api, nodes: ListedNode[]): Promise<NodeView[]> {
  const all = await api.nodes();
  return Promise.all(
    nodes.map(async (listed) => {
      const { name } = listed.node;
      const machine = await connectIfThere(listed.node);
      const [ledger, network] = machine ? await Promise.all([ledgerOf(machine), hostNetwork(machine)]) : [];
      const nodeName = (ledger && claimMemo.read(ledger)?.nodeName) ?? name;
      const live = all.find(({ metadata }) => metadata.name === nodeName);
      return { name, nodeName, listed, live, machine, network };
    }),
  );
}

type Seen = Pick<NodeView, "name" | "live" | "network">;

/** flannel makes its link and its routes when k3s starts, and does not mend them. */
export function brokenFlannelLink({ name, live, network }: Seen): string | undefined {
  const link = live && network && flannelLinks(live).find((one) => !network.links[one]);
  if (!link) return undefined;
  return `${link} is ${link in network.links ? "down" : "missing"} on ${name}. Restart k3s there.`;
}

export function wrongInterface({ name, live, network }: Seen, all: KubeNode[]): string | undefined {
  const stray = live && strayFlannelAddress(live);
  if (!stray || usesExternalAddresses(all)) return undefined;
  return interfaceAdvice(name, stray, internalAddresses(live)[0] ?? "", network);
}
