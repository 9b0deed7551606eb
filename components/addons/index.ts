// The end of the graph: the pod network, Ready nodes, DNS, other addons, and last what removals need.
import * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../../config/cluster";
import type { NeedsOf } from "../../config/needs/needs";
import { mergeNeeds } from "../../config/needs/needs";
import type { Later } from "../../config/values";
import type { RemovalsInputs } from "../../providers/addons/removals";
import type { Peers } from "../../providers/cluster/peers";
import { fingerprint } from "../../providers/fingerprint";
import type { Inputs } from "../../providers/resource";
import { K3sResource } from "../../providers/resource";
import type { NodeWiring } from "../wiring";
import type { Phase } from "./addon";
import { addonsOf } from "./catalog";
import { Deployer } from "./deployer";
import { createClusterDns } from "./dns/resolvers";
import type { LoadedAddon } from "./load";
import { loadAddons } from "./load";
import { createEncryptionCheck } from "./network/encryption";
import { flannelBackend } from "./network/flannel";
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

/**
 * What everything in the cluster is `deletedWith`, so that Pulumi forgets it instead of deleting it. That is right on
 * destroy, which then needs no API, and when an addon becomes external, which gives this resource another name.
 */
function createCustody({ name, parent, founding }: AddonWiring, external: string[]): pulumi.Resource {
  const title = external.length > 0 ? `${name}-${fingerprint(external).slice(0, 8)}` : name;
  return new pulumi.ComponentResource("k3s:index:Custody", title, {}, { parent, dependsOn: [founding] });
}

function deploy(addons: LoadedAddon[], wiring: AddonWiring): void {
  const { name, cluster, parent, peers } = wiring;
  const namesOf = (some: LoadedAddon[]): string[] => some.map((addon) => addon.name).sort();
  const inPhase = (phase: Phase): LoadedAddon[] => addons.filter((addon) => addon.phase === phase);
  const external = namesOf(addons.filter(({ mode }) => mode === "external"));
  const deployer = new Deployer(wiring, createCustody(wiring, external));

  const ready = wiring.readyGate(deployer.phase(inPhase("network"), []));
  const dns = createClusterDns(wiring, deployer.phase(inPhase("dns"), createEncryptionCheck(wiring, ready)));
  const workloads = deployer.phase(inPhase("workloads"), [dns]);

  const inputs = {
    cluster: peers.cluster,
    managed: namesOf(addons.filter(({ mode }) => mode === "managed")),
    external,
    olm: addons.find(({ path }) => path.join(".") === "addons.olm")?.mode,
    charts: deployer.guarded,
    delete: cluster.addons.delete,
    __on: namesOf(addons),
    __releases: deployer.releases,
    __peers: peers,
  };
  new K3sResource<RemovalsInputs>("AddonRemovals", name, inputs, { parent, dependsOn: workloads });
}

/** Reads and checks the addons' files. It throws a `ConfigError` before any resource is registered. */
export function prepareAddons(cluster: ClusterConfig): (wiring: AddonWiring) => void {
  const addons = loadAddons(cluster);
  return (wiring) => deploy(addons, wiring);
}
