// Keeps flannel on the interface that has the node's address, where that is not the default route's.
// Nodes on different interfaces may not reach each other, so a cluster that runs on the others is only warned.
import { progress } from "../../common/report";
import { reconcile } from "../../host/changes";
import { adoptedMemo, claimOf, formerClaimMemo } from "../../host/claim/claim";
import { hostNetwork, interfaceAdvice, linkWith, needsFlannelInterface } from "../../host/k3s/flannel";
import { hostFlags, hostFlagsIn } from "../../host/k3s/host-flags";
import type { InstallInputs } from "../../host/k3s/settings";
import { installOwner, startedMemo } from "../../host/k3s/state";
import { internalAddresses, strayFlannelAddress, usesExternalAddresses } from "../../kubernetes/flannel";
import type { KubeNode } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import type { Peers } from "../peers";
import { findApi, readyServer } from "../rollout/servers";

const FLAG = "flannel-iface";

/** With each of these, the user has said where flannel goes. */
function isChosenByUser({ config }: InstallInputs): boolean {
  const isExternal = String(config["flannel-external-ip"]) === "true";
  return isExternal || [FLAG, "vpn-auth", "vpn-auth-file"].some((flag) => flag in config);
}

/** The Nodes to fit in with; nothing if they cannot be known. */
async function clusterNodes(machine: Machine, peers: Peers, isNew: boolean): Promise<KubeNode[] | undefined> {
  if (!isNew) return (await readyServer(peers))?.nodes();
  const hasOtherServer = peers.servers.some(({ name }) => name !== machine.name);
  return hasOtherServer ? (await findApi(peers, { except: machine.name })).nodes() : [];
}

interface Occasion {
  /** It initializes the cluster, so there is no other node yet. */
  isFirst?: boolean;
  previous?: InstallInputs;
}

/** It starts to choose only where k3s is about to start anyway, so it never restarts a node that ran without the flag. */
export async function chooseFlannelInterface(
  machine: Machine,
  inputs: InstallInputs,
  peers: Peers,
  { isFirst, previous }: Occasion,
): Promise<void> {
  if (!peers.bundledCni || isChosenByUser(inputs)) return;
  const ledger = await ledgerOf(machine);
  const isNew = !startedMemo.read(ledger) && !adoptedMemo.read(ledger);
  const isMoving = formerClaimMemo.read(ledger) !== undefined || (previous !== undefined && FLAG in previous.config);
  const wasChosen = FLAG in hostFlagsIn(ledger);
  if (!isNew && !isMoving && !wasChosen) return;

  const [{ nodeName, addresses }, network] = await Promise.all([claimOf(machine), hostNetwork(machine)]);
  const [address = ""] = addresses;
  const link = linkWith(network, address);
  if (!link || !(wasChosen || needsFlannelInterface(network, address))) return;

  if (!wasChosen && !isFirst) {
    const nodes = await clusterNodes(machine, peers, isNew);
    if (nodes && usesExternalAddresses(nodes)) return;
    if (!nodes || nodes.some((node) => node.metadata.name !== nodeName && strayFlannelAddress(node))) {
      const advice = `If pods cannot reach other nodes, set k3s:nodes.${machine.name}.interface to ${link}, and likewise for the others.`;
      return progress(machine.name, `warning: flannel will not use ${link}, which has the node's address. ${advice}`);
    }
  }
  await reconcile(machine, installOwner(inputs.node, "flannel"), [hostFlags("flannel", { [FLAG]: link })]);
}

/** For a node that runs already. */
export async function warnOfFlannelInterface(machine: Machine, inputs: InstallInputs, node?: KubeNode): Promise<void> {
  const stray = node && strayFlannelAddress(node);
  const isExternal = String(inputs.config["node-external-ip"] ?? "")
    .split(",")
    .includes(stray ?? "");
  if (!stray || isExternal || isChosenByUser(inputs)) return;
  // The Node may still show what it had before the flag was chosen.
  if (FLAG in hostFlagsIn(await ledgerOf(machine))) return;
  const advice = interfaceAdvice(machine.name, stray, internalAddresses(node)[0] ?? "", await hostNetwork(machine));
  if (advice) progress(machine.name, `warning: ${advice}`);
}
