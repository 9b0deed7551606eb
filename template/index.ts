import { Cluster, readStrictStackConfig } from "k3s-pulumi";

// The cluster is described by the k3s: keys of the stack file, Pulumi.<stack>.yaml.
const { args, secretArgs } = readStrictStackConfig();
const cluster = new Cluster("k3s", args, { secretArgs });

// Add Kubernetes resources of your own here, with the option { provider: cluster.provider }.

export const { kubeconfig, apiEndpoint, nodes } = cluster;
