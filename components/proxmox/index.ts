import type * as pulumi from "@pulumi/pulumi";
import type { NodePlan } from "../../config/needs/needs";
import type { NodeWiring } from "../wiring";

export interface ProvidedMachine {
  /** What must be done before the machine is examined. */
  ready: pulumi.Resource[];
  /** See `Target.instance`. */
  instance?: pulumi.Input<string>;
  /** Set when the machine is deleted with its node, so that nothing on it needs tidying. */
  deletedWith?: pulumi.Resource;
}

export interface Machines {
  of(node: string): ProvidedMachine;
  /** Called for each node. What it gives is done after the roster (`opts.dependsOn`) and before the node's preparation. */
  prepare(wiring: NodeWiring, opts: pulumi.CustomResourceOptions): pulumi.Resource[];
}

/** Whether a hypervisor that we manage holds the node's kernel, so that nothing host-wide is written from inside. */
export const sharesManagedKernel: (plan: NodePlan) => boolean = () => false;

export const provideMachines: (
  name: string,
  plans: NodePlan[],
  clusterId: pulumi.Input<string>,
  parent: pulumi.Resource,
) => Machines = () => ({ of: () => ({ ready: [] }), prepare: () => [] });
