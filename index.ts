import { Cluster } from "./components";
import { readStrictStackConfig } from "./components/stack-config";

const { args, secretArgs } = readStrictStackConfig();
const cluster = new Cluster("k3s", args, { secretArgs });

// The SDK formats a call stack for each promise that it makes from here on, only to show it when debugging leaks.
Error.stackTraceLimit = 0;

export const { kubeconfig, apiEndpoint, nodes } = cluster;
