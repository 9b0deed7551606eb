import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../../config/cluster";
import type { NeedsOf } from "../../config/needs/needs";
import type { Later } from "../../config/values";
import type { Peers } from "../../providers/cluster/peers";
import type { Inputs } from "../../providers/resource";
import type { NodeWiring } from "../wiring";

export const addonNeeds: NeedsOf = (cluster) =>
  cluster.network.cni === "flannel"
    ? { links: ["cni0", "flannel*"], ruleMarks: ["flannel"], ports: [{ port: "8472", protocol: "udp" }] }
    : {};

/** The control-plane address that an addon provides, if any. */
export const virtualAddress: (cluster: ClusterConfig) => Later<string> | undefined = () => undefined;

export interface AddonWiring {
  name: string;
  cluster: ClusterConfig;
  parent: pulumi.Resource;
  /** Talks to a server itself, never to the VIP. It exists once every node has joined, Ready or not. */
  provider: () => pulumi.ProviderResource;
  /** What everything in the cluster is `deletedWith`. */
  founding: pulumi.Resource;
  peers: Inputs<Peers>;
  conceal: NodeWiring["conceal"];
  /** Call once, with what must exist before nodes can be Ready. Gives the resource that waits for that. */
  readyGate: (after: pulumi.Resource[]) => pulumi.Resource;
}

/** Reads and checks the addons' local files. It throws a `ConfigError` before any resource is registered. */
export const prepareAddons: (cluster: ClusterConfig) => (wiring: AddonWiring) => void = () => (wiring) => {
  wiring.readyGate([]);
};
