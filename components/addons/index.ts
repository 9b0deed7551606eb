import * as pulumi from "@pulumi/pulumi";
import type { AddonsArgs } from "../../config/standalone-addons";
import type { ClusterContext } from "./addon";
import { deployInCluster } from "./in-cluster";
import type { LoadedAddon } from "./load";
import { deployStandalone, loadStandalone } from "./standalone";

/** What `Cluster` passes in place of `AddonsArgs`. */
interface Wired {
  wired: { addons: LoadedAddon[]; context: ClusterContext };
}

type Deploy = (component: pulumi.Resource) => void;

/** Checks the arguments, so that a mistake is reported before any resource is registered. */
function prepare(name: string, args: AddonsArgs | Wired | undefined): Deploy {
  if (args instanceof Object && "wired" in args) {
    return (component) => deployInCluster(args.wired.addons, args.wired.context, component);
  }
  const loaded = loadStandalone(name, args);
  return (component) => deployStandalone(name, loaded, component);
}

/**
 * Applies manifests and Helm charts to a cluster in order, and removes those that are no longer listed.
 * Namespaces, volumes, volume claims and CRDs are deleted only when `delete` names them.
 */
export class Addons extends pulumi.ComponentResource {
  constructor(name: string, args: AddonsArgs | Wired, opts?: pulumi.ComponentResourceOptions) {
    const deploy = prepare(name, args);
    super("k3s:index:Addons", name, {}, opts);
    deploy(this);
    this.registerOutputs();
  }
}
