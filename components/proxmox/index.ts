// Nodes on Proxmox VE. docs/proxmox.md explains the order of these resources.
import * as pulumi from "@pulumi/pulumi";
import type { NodePlan } from "../../config/needs/needs";
import { K3sResource } from "../../providers/pulumi/resource";
import type { ContainerArgs } from "../../providers/resources/proxmox/container";
import type { RetirementArgs, RetirementResults } from "../../providers/resources/proxmox/retirement";
import { valuesOnly } from "../ordering";
import type { NodeWiring } from "../wiring";
import type { Hypervisors } from "./containers";
import { shareOf, trustHypervisors, warnOfWithheld } from "./containers";
import { drainedSettings } from "./machine-args";
import type { CreatedMachine } from "./machines";
import { createMachines } from "./machines";

export interface ProvidedMachine {
  /** What must be done before the machine is examined. */
  ready: pulumi.Resource[];
  /** See `Target.instance`. */
  instance?: pulumi.Input<string>;
  /** Set when the machine is deleted with its node, so that nothing on it needs tidying. */
  deletedWith?: pulumi.Resource;
}

type HostKey = pulumi.Input<string | undefined>;

export interface Machines {
  of(node: string): ProvidedMachine;
  /** Called for each node. What it gives is done after the roster (`opts.dependsOn`) and before the node's preparation. */
  prepare(wiring: NodeWiring, opts: pulumi.CustomResourceOptions, firstSeenKey?: HostKey): pulumi.Resource[];
}

/** Whether a hypervisor that we manage holds the node's kernel, so that nothing host-wide is written from inside. */
export function sharesManagedKernel({ node }: NodePlan): boolean {
  return node.proxmox !== undefined && node.proxmox.create !== "vm";
}

function prepareNode(
  { name, plan, target, peers, outlook }: NodeWiring,
  {
    hypervisors,
    created,
    firstSeenKey,
  }: { hypervisors: Hypervisors; created?: CreatedMachine; firstSeenKey?: HostKey },
  opts: pulumi.CustomResourceOptions,
): pulumi.Resource[] {
  // A ProxmoxRetirement stores the peers, and need not be updated for an agent that leaves.
  const stored = { ...peers, leavingAgents: undefined };
  const common = { node: target, __peers: stored, __firstSeenKey: firstSeenKey as pulumi.Output<string> };
  const { proxmox: placement, role } = plan.node;
  const resources: pulumi.Resource[] = [];
  if (created) {
    const inputs = { ...common, role, machine: created.guest.resource.id };
    const options = { ...opts, additionalSecretOutputs: ["peers"] };
    resources.push(new K3sResource<RetirementArgs, RetirementResults>("ProxmoxRetirement", name, inputs, options));
  }
  if (placement && sharesManagedKernel(plan)) {
    const inputs = {
      ...common,
      vmId: created?.guest.vmId ?? placement.id,
      hypervisor: placement.hypervisor,
      hypervisors: hypervisors.logins,
      share: shareOf(plan).share,
      __settings: created && !plan.cluster.proxmox?.replace ? drainedSettings(placement).settings : undefined,
      __isEdited: created && (valuesOnly(created.boot.result("isEdited").apply(Boolean)) as pulumi.Output<true>),
      __outlook: outlook,
    };
    resources.push(new K3sResource<ContainerArgs>("ProxmoxContainer", name, inputs, opts));
  }
  return resources;
}

export function provideMachines(
  name: string,
  plans: NodePlan[],
  clusterId: pulumi.Input<string>,
  parent: pulumi.Resource,
): Machines {
  const config = plans[0]?.cluster.proxmox;
  if (!config) return { of: () => ({ ready: [] }), prepare: () => [] };

  const scope = { name, config, cluster: pulumi.output(clusterId), parent };
  const containers = plans.filter(sharesManagedKernel);
  const hypervisors = containers.length > 0 ? trustHypervisors(scope) : { resources: [], logins: {} };
  const machines = createMachines(scope, plans, hypervisors);
  warnOfWithheld(containers, parent);
  return {
    of(node) {
      const created = machines.get(node);
      if (!created) return { ready: hypervisors.resources };
      return { ready: [created.boot], instance: created.instance, deletedWith: created.boot };
    },
    prepare: (wiring, opts, firstSeenKey) =>
      prepareNode(wiring, { hypervisors, created: machines.get(wiring.plan.node.name), firstSeenKey }, opts),
  };
}
