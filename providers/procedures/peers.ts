import * as z from "zod";
import { drainSettings } from "../kubernetes/drain";
import { target } from "../ssh/target";

/** What a node's resources need to know of the rest of the cluster. It is context: see `context.ts`. */
export const peers = z.object({
  cluster: z.string(),
  /** The listed servers, then those that are leaving. */
  servers: z.array(target),
  /** The URL of the server that has changed its address while it was the only one. */
  movedTo: z.string().optional(),
  /** The Roster's objections to this stack file, for a run that leaves the Roster out. */
  refusals: z.array(z.object({ property: z.string(), reason: z.string() })).optional(),
  /** Set for a node that is installed without a `Cluster`. */
  alone: z.boolean().optional(),
  /** The URL of a cluster that is not ours, for a node that is installed alone. */
  joinUrl: z.string().optional(),
  /** An agent that is installed alone has no server to ask, and asks as its own kubelet. */
  loneAgent: target.optional(),
  /** By their Nodes' names. */
  pausedNodes: z.array(z.string()),
  /** The Nodes of the agents that are off the list. They leave after the others have been upgraded. */
  leavingAgents: z.array(z.string()).optional(),
  /** The Node of each node that is in maintenance, unless it has been so from the start. These are paused too. */
  maintenance: z.record(z.string(), z.string()).optional(),
  etcd: z.boolean(),
  /** Whether k3s brings its own CNI, so that a node becomes Ready with no addon. */
  bundledCni: z.boolean(),
  singleNode: z.boolean(),
  dataDir: z.string(),
  apiPort: z.number(),
  /** How many agents may be down together. */
  batch: z.number(),
  drain: drainSettings,
  gate: z.string().optional(),
  gateTimeout: z.number(),
  startTimeout: z.number(),
});

export type Peers = z.output<typeof peers>;
