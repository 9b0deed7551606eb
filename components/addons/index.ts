// The end of the graph: the pod network, Ready nodes, DNS, other addons, and last what removals need.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../../config/cluster";
import type { NeedsOf } from "../../config/needs/needs";
import { mergeNeeds } from "../../config/needs/needs";
import type { Later } from "../../config/values";
import type { Peers } from "../../providers/cluster/peers";
import type { Inputs } from "../../providers/resource";
import type { NodeWiring } from "../wiring";
import type { Phase } from "./addon";
import { addonsOf } from "./catalog";
import { Deployer } from "./deployer";
import { createClusterDns } from "./dns/resolvers";
import type { LoadedAddon } from "./load";
import { loadAddons } from "./load";
import { createEncryptionCheck } from "./network/encryption";
import { flannelBackend } from "./network/flannel";
import { createCustody, createRecord, createRemovals } from "./removals";
import { staticPodNeeds } from "./static-pods";

export { createCacheAhead as beforeInstalls } from "./dns/node-local";

export const addonNeeds: NeedsOf = (cluster, node) =>
  mergeNeeds(...addonsOf(cluster).map((addon) => addon.needs?.(node) ?? {}), staticPodNeeds(cluster, node));

/** The control-plane address that an addon provides, if any. */
export function virtualAddress({ network }: ClusterConfig): Later<string> | undefined {
  return network.vip?.address;
}

/** Settings that a live cluster cannot change: nodes would keep the old routes and rules until they reboot. */
export function fixedByAddons(cluster: ClusterConfig): Record<string, string> {
  const { cni, cilium } = cluster.network;
  if (cni === "flannel") return { "network.flannel.backend": flannelBackend(cluster) };
  return cni === "cilium" ? { "network.cilium.kubeProxyReplacement": String(cilium.kubeProxyReplacement) } : {};
}

export interface AddonWiring {
  name: string;
  cluster: ClusterConfig;
  parent: pulumi.Resource;
  /** Talks to a server itself, never to the VIP. It exists once every node has joined, Ready or not. */
  provider: () => pulumi.ProviderResource;
  founding: pulumi.Resource;
  peers: Inputs<Peers>;
  conceal: NodeWiring["conceal"];
  /** Call once, with what must exist before nodes can be Ready. Gives the resource that waits for that. */
  readyGate: (after: pulumi.Resource[]) => pulumi.Resource;
}

function deploy(addons: LoadedAddon[], wiring: AddonWiring): void {
  const inPhase = (phase: Phase): LoadedAddon[] => addons.filter((addon) => addon.phase === phase);
  const record = createRecord(wiring, addons);
  const deployer = new Deployer(wiring, createCustody(wiring, addons));

  const ready = wiring.readyGate(deployer.phase(inPhase("network"), [record]));
  const dns = createClusterDns(wiring, deployer.phase(inPhase("dns"), createEncryptionCheck(wiring, ready)));
  createRemovals(wiring, addons, record, deployer.phase(inPhase("workloads"), [dns]));
}

/** Reads and checks the addons' files. It throws a `ConfigError` before any resource is registered. */
export function prepareAddons(cluster: ClusterConfig): (wiring: AddonWiring) => void {
  const addons = loadAddons(cluster);
  return (wiring) => deploy(addons, wiring);
}
