// All that the explorer needs of a stack and its machines, in memory or in the lab.
import type { Command, Deed, Fault, Flags, Label, NodeName, Start, Verb } from "./steps";

/** A stack file's `k3s:` keys, without the prefix. Each node's `host` and login are left to the ground. */
export type Config = Record<string, ReturnType<typeof JSON.parse>>;

export type StateCommand = "taint" | "delete" | "unprotect";

export interface RunOptions extends Flags {
  env?: Record<string, string>;
  fault?: Fault;
}

export interface Run {
  ok: boolean;
  /** Empty when it is `ok`. */
  error: string;
  /** Everything else that it printed. */
  log: string;
  struck: boolean;
  /** The most servers that were down together, if the ground can tell. */
  mostServersDown?: number;
  /** What its preview printed, if it had one and the ground can tell. */
  preview?: string;
  /** The releases that k3s was started on, in order, if the ground can tell. */
  launches?: Record<NodeName, string[]>;
  /** The nodes that it cordoned, or whose k3s it stopped. */
  disrupted?: NodeName[];
}

export interface MachineSight {
  address: string;
  hostKey: string;
  service: "absent" | "stopped" | "starting" | "running";
  /** What k3s runs as, while it is up. Each flag's values are a list. */
  running?: { release: string; flags: Record<string, string[]> };
  /** The datastore on its disk. Its `identity` is the same on all servers of one cluster, and differs between clusters. */
  data?: { kind: "etcd" | "sqlite"; identity: string; token?: string };
}

export interface NodeSight {
  name: string;
  ready: boolean;
  cordoned: boolean;
  labels: Record<string, string>;
  /** As `key=value:Effect`. */
  taints: string[];
}

export interface Sight {
  /** Every machine, listed in the stack file or not. */
  machines: Record<NodeName, MachineSight>;
  /** Empty if no server can tell. */
  nodes: NodeSight[];
  /** The Node names of etcd's members, if the ground can tell. */
  members?: string[];
}

export interface Ground {
  /** Replaces the stack file. */
  configure(config: Config): Promise<void>;
  /** Returns with the stack unlocked, every machine powered on, and the cluster settled. */
  run(verb: Verb, options: RunOptions): Promise<Run>;
  /** The same for a rolling command, on these nodes or groups. Its plan stands for the preview. */
  operate(command: Command, names: string[], fault?: Fault): Promise<Run>;

  /** The custom resources in the state. */
  resources(): Promise<Label[]>;
  /** `delete` takes the dependents too, and `unprotect` all. Gives false if Pulumi refuses. */
  editState(command: StateCommand, label?: Label): Promise<boolean>;
  /** As it is stored, with secrets encrypted. */
  exportState(): Promise<string>;
  importState(state: string): Promise<void>;

  /** Returns with the cluster settled. After `renumber`, the next `configure` writes the new address. */
  act(node: NodeName, deed: Deed): Promise<void>;
  /** Runs a script as root at the console. */
  sh(node: NodeName, script: string): Promise<{ status: number; stdout: string }>;
  /** Nothing when there is no such file. */
  read(node: NodeName, path: string): Promise<string | undefined>;
  look(): Promise<Sight>;
  /** How the machine differs from a blank one, such as "added /etc/rancher". */
  differences(node: NodeName): Promise<string[]>;
  close(): Promise<void>;
}

/** Gives a ground on which `config` has been deployed. It has a machine for each of `machines`, listed or not. */
export type OpenGround = (start: Start, config: Config, machines: NodeName[]) => Promise<Ground>;
