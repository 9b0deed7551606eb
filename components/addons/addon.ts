// An addon is plain data: what it needs from k3s and the nodes, what it comes after, and what it puts in the cluster.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig, NodeConfig } from "../../config/cluster";
import type { Flags } from "../../config/flags";
import type { NeededPort, Needs } from "../../config/needs/needs";
import type { Path } from "../../config/problems";
import type { Mode, Values } from "../../config/sections/addon-options";
import type { Later } from "../../config/values";
import type { Peers } from "../../providers/procedures/peers";
import type { Outlook } from "../../providers/common/impact";
import type { Inputs } from "../../providers/pulumi/resource";
import type { KubeObject } from "./objects/object";

/** `network` comes before nodes are Ready, `dns` right after, and `workloads` once names resolve. */
export type Phase = "network" | "dns" | "workloads";

export interface Release {
  name: string;
  namespace: string;
  chart: string;
  repository?: string;
  version?: string;
  username?: string;
  password?: Later<string>;
  values: Later<Values>;
  takeOver?: boolean;
  /** A program that Helm passes the rendered templates through. */
  postRenderer?: string;
  /** It stays installed when it leaves the config. */
  retain?: boolean;
}

export interface Objects {
  objects: KubeObject[];
  /** Those of them that are written in the config, where they may hold secure values. */
  inline?: KubeObject[];
  /** They stay in the cluster when they leave the config. */
  retain?: boolean;
  /** Others may own the objects' other fields, so only ours are set and taken back. */
  shared?: boolean;
}

/** A kubectl command that is repeated until it succeeds. */
export interface Condition {
  /** Completes "waiting for …". */
  what: string;
  kubectl: string[];
  input?: string;
  /** Waits again when this changes. */
  after: string;
}

/** Registers a resource of the addon's own. */
export type Create = (name: string, peers: Inputs<Peers>, opts: pulumi.CustomResourceOptions) => pulumi.Resource;

/** The steps that need only the Kubernetes API. The others go through a server, by SSH. */
export type KubernetesStep = Objects | { release: Release };

export type Step = KubernetesStep | { condition: Condition } | { create: Create };

/** Reads manifests. A mistake is reported under `path`, together with all others. */
export interface Reader {
  files(path: Path, sources: string[], options?: { pinned: boolean }): KubeObject[];
  objects(path: Path, given: unknown[]): KubeObject[];
  /** A chart's reference as Helm takes it. */
  chart(path: Path, reference: string): string;
}

export interface Addon<S extends Step = Step> {
  name: string;
  /** Its place in the config. */
  path: Path;
  phase: Phase;
  dependsOn?: string[];
  mode?: Mode;
  /** Seconds for each wait. */
  timeout?: number;
  wait?: boolean;
  /** The name under which `AddonRemovals` prepares or refuses its removal. */
  guard?: string;
  /** Applies in every mode. */
  needs?(node: NodeConfig): Partial<Needs>;
  /** One after another. Not asked for when the addon is external. */
  steps?(read: Reader): S[];
}

export type AddonsOf = (cluster: ClusterConfig) => Addon[];

/** What the addons get from the `Cluster` that they belong to. */
export interface ClusterContext {
  name: string;
  cluster: ClusterConfig;
  parent: pulumi.Resource;
  /** The provider talks to a server itself, never to the VIP. It works once every node has joined, Ready or not. */
  createProvider: (opts: pulumi.ResourceOptions) => pulumi.ProviderResource;
  founding: pulumi.Resource;
  peers: Inputs<Peers>;
  outlook?: Outlook;
  secretIfFrom: (value: unknown, configKey: string) => unknown;
  /** Call once, with what must exist before nodes can be Ready. Gives the resource that waits until they are. */
  waitForNodes: (after: pulumi.Input<pulumi.Resource>[]) => pulumi.Resource;
  /** Whether Pulumi must refuse to destroy the cluster. */
  protect: true | undefined;
}

export interface AddonWiring extends ClusterContext {
  /** The options that make a resource a child of the `Addons` component. */
  asChild: pulumi.ResourceOptions;
}

/** An adopted cluster has its addons from someone else, until the config says otherwise. */
export function defaultMode({ adopt }: ClusterConfig): Mode {
  return adopt ? "external" : "managed";
}

export function lifecycleOf(
  cluster: ClusterConfig,
  { mode, timeout }: { mode?: Mode; timeout: number },
): { mode: Mode; timeout: number } {
  return { mode: mode ?? defaultMode(cluster), timeout };
}

export const udp = (...ports: number[]): NeededPort[] => ports.map((port) => ({ port: String(port), protocol: "udp" }));
export const tcp = (...ports: number[]): NeededPort[] => ports.map((port) => ({ port: String(port), protocol: "tcp" }));

export const onServers = ({ role }: NodeConfig, flags: Flags): Flags => (role === "server" ? flags : {});
