// The arguments of a component that is used without `Cluster`: a node's keys and the cluster's, side by side.
import type { ClusterConfig } from "./cluster";
import type { Flags, Role } from "./flags";
import { parseCluster } from "./parse";
import type { ClusterArgs } from "./schema";

type NodeArgs = NonNullable<ClusterArgs["nodes"]>[string];

const OF_THE_NODE = ["host", "address", "interface", "labels", "taints"] as const;

type NotForOneNode = "nodes" | "nodesFile" | "serverConfig" | "agentConfig" | "addons" | "proxmox" | "adopt";

export interface LoneNodeArgs extends Pick<NodeArgs, (typeof OF_THE_NODE)[number]>, Omit<ClusterArgs, NotForOneNode> {
  /** k3s flags by their own names. */
  config?: Flags;
}

/** The component's name is the node's key. */
export function parseLoneNode(name: string, role: Role, { config, ...args }: LoneNodeArgs): ClusterConfig {
  const isOfTheNode = ([key]: [string, unknown]): boolean => OF_THE_NODE.some((own) => own === key);
  const entries = Object.entries(args);
  const node = { ...Object.fromEntries(entries.filter(isOfTheNode)), role };
  const rest = Object.fromEntries(entries.filter((entry) => !isOfTheNode(entry)));
  return parseCluster({ ...rest, [`${role}Config`]: config, nodes: { [name]: node } }, { whole: false });
}
