// What a sequence is made of. It is plain JSON, so that a failure can be pasted into a named case.

/** Servers are cp1, cp2… and agents w1, w2… */
export type NodeName = string;

/** A resource's type and name, such as `Install k3s-cp1`. */
export type Label = string;

/** A dotted key of the stack file, and its new value. `null` removes the key. */
export type Edit = [key: string, value: unknown];

/** Pulumi's flags of the same names. */
export interface Flags {
  skipPreview?: boolean;
  refresh?: boolean;
  replace?: Label[];
  targetReplace?: Label[];
  target?: Label[];
  exclude?: Label[];
  targetDependents?: boolean;
  continueOnError?: boolean;
  runProgram?: boolean;
}

/** It strikes at most once, and not in a preview. */
export interface Fault {
  /**
   * With `crash`, k3s exits on that node until it is started with other flags or another release, or the run ends.
   * With `locked`, somebody else's run holds the cluster's lock all the while.
   */
  how: "error" | "lost-link" | "power-cut" | "kill" | "crash" | "locked";
  node: NodeName;
  /** Part of a remote step's name. Any step when absent. */
  step?: string;
  /** How many such steps on that node to let through first. */
  skip?: number;
  /** Before the script (the default), after it, or after so many of its commands. */
  when?: "before" | "after" | number;
}

export type Verb = "up" | "refresh" | "destroy";

export type Deed =
  /** Stops or starts k3s. */
  | { what: "stop" | "start" }
  | { what: "reboot" }
  /** A blank machine at the same address. */
  | { what: "wipe"; keepsHostKey: boolean }
  /** The machine gets this address or a new one, which goes into the stack file. */
  | { what: "renumber"; to?: string }
  | { what: "append" | "overwrite" | "delete"; path: string }
  /** Puts another release in place of the binary, and restarts k3s. */
  | { what: "binary"; version: string };

export type Command = "restart" | "reboot" | "patch";

/** A rolling command. `patch` finds an upgrade that needs a reboot on every node. */
export interface Operation {
  do: Command;
  /** Nodes or groups. All nodes when absent. */
  of?: string[];
  fault?: Fault;
  /** Whether it is run once more if it fails. */
  again?: boolean;
}

export type Step =
  /** Edits the stack file, and runs a verb. `revert` goes back to the file as it was before the last edit. */
  | { do: Verb; edits?: Edit[] | "revert"; flags?: Flags; fault?: Fault }
  | Operation
  | { do: "state taint" | "state delete"; label: Label }
  /** Imports the state as it was so many runs ago, or at the start if there were fewer. */
  | { do: "stack import"; back: number }
  | ({ do: "by hand"; node: NodeName } & Deed);

/** A cluster after its first `up`. */
export interface Start {
  nodes: NodeName[];
  datastore: "etcd" | "sqlite";
}

export interface Sequence {
  start: Start;
  steps: Step[];
}

export interface Outcome {
  /** `skipped`: the step makes no sense by now, such as a reboot of a node that is not listed. */
  result: "ok" | "failed" | "skipped";
  error?: string;
  /** Whether the step's fault came. */
  struck?: boolean;
}

export const isOperation = (step: Step): step is Operation => ["restart", "reboot", "patch"].includes(step.do);
