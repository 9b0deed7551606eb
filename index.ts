import { Cluster, readStackConfig } from "./components";

const { args, secretArgs } = readStackConfig();
const cluster = new Cluster("k3s", args, { secretArgs });

export const { kubeconfig, apiEndpoint, nodes } = cluster;
