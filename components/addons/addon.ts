// An addon is plain data: what it needs from k3s and the nodes, what it comes after, and what it puts in the cluster.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig, NodeConfig } from "../../config/cluster";
import type { Needs } from "../../config/needs/needs";
import type { Path } from "../../config/problems";
import type { Mode, Values } from "../../config/sections/addon-options";
import type { Later } from "../../config/values";
import type { Peers } from "../../providers/cluster/peers";
import type { Inputs } from "../../providers/resource";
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

export type Step = Objects | { release: Release } | { condition: Condition } | { create: Create };

/** Reads manifests. A mistake is reported under `path`, together with all others. */
export interface Reader {
  files(path: Path, sources: string[], options?: { pinned: boolean }): KubeObject[];
  objects(path: Path, given: unknown[]): KubeObject[];
  /** A chart's reference as Helm takes it. */
  chart(path: Path, reference: string): string;
}

export interface Addon {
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
  steps?(read: Reader): Step[];
}

export type AddonsOf = (cluster: ClusterConfig) => Addon[];

/** An adopted cluster has its addons from someone else, until the config says otherwise. */
export function lifecycleOf(
  { adopt }: ClusterConfig,
  { mode, timeout }: { mode?: Mode; timeout: number },
): { mode: Mode; timeout: number } {
  return { mode: mode ?? (adopt ? "external" : "managed"), timeout };
}
