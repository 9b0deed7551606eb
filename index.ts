import { Cluster } from "./components";
import { dropCallStacksFromNowOn } from "./providers/pulumi/sdk-internals";
import { readStrictStackConfig } from "./components/stack-config";

const { args, secretArgs } = readStrictStackConfig();
const cluster = new Cluster("k3s", args, { secretArgs });

dropCallStacksFromNowOn();

export const { kubeconfig, apiEndpoint, nodes } = cluster;
