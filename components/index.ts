export { ConfigError } from "../config/problems";
export type { ClusterArgs } from "../config/schema";
export type { ClusterOptions, NodeSummary } from "./cluster";
export { Cluster } from "./cluster";
export { K3sAgent, K3sServer } from "./k3s-node";
export { NodePrep } from "./node-prep";
export { readStackConfig } from "./stack-config";
