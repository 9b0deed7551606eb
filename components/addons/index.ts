import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "./addon";
import { deployInCluster } from "./in-cluster";
import type { LoadedAddon } from "./load";

interface Wired {
  wired: { addons: LoadedAddon[]; context: ClusterContext };
}

/** Applies manifests and Helm charts to a cluster in order, and removes those that are no longer listed. */
export class Addons extends pulumi.ComponentResource {
  constructor(name: string, { wired }: Wired, opts?: pulumi.ComponentResourceOptions) {
    super("k3s:index:Addons", name, {}, opts);
    deployInCluster(wired.addons, wired.context, this);
    this.registerOutputs();
  }
}
