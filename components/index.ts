// First, so that it covers all that is loaded after it.
import "../providers/pulumi/quick-start";
import "./continue-on-error";

export { ConfigError } from "../config/problems";
export type { ClusterArgs } from "../config/schema";
export type { AddonsArgs } from "../config/standalone-addons";
export { Addons } from "./addons";
export type { ClusterOptions, NodeSummary } from "./cluster";
export { Cluster } from "./cluster";
export type { K3sAgentArgs, K3sServerArgs } from "./k3s-node";
export { K3sAgent, K3sServer } from "./k3s-node";
export type { NodePrepArgs } from "./node-prep";
export { NodePrep } from "./node-prep";
export { readStackConfig, readStrictStackConfig } from "./stack-config";
