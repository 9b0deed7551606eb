import * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../config/addresses";
import type { NodePlan } from "../config/needs/needs";
import type { ClaimInputs, ClaimResults } from "../providers/cluster/claim";
import type { Naming } from "../providers/cluster/node-identity";
import { K3sResource } from "../providers/resource";
import type { Prepared } from "./prep-resources";
import { prepareMachine } from "./prep-resources";
import { beforeInstall } from "./runtime-resources";
import type { NodeWiring } from "./wiring";

export function namingOf({ cluster, node }: NodePlan): Naming {
  const { domain, podCidr } = cluster.network;
  const families = podCidr.map(familyOf);
  return { nodeNames: cluster.nodeNames, domain, families, address: node.address, interface: node.interface };
}

export interface WiredPrep {
  wiring: NodeWiring;
  after: pulumi.Resource[];
  firstSeenKey?: pulumi.Input<string | undefined>;
}

/** Claims a machine and readies it for k3s. */
export class NodePrep extends pulumi.ComponentResource {
  /** As given, with the host key that the claim remembers. */
  readonly wiring: NodeWiring;
  readonly claim: pulumi.Resource;
  readonly prepared: Prepared;

  constructor(name: string, { wiring, after, firstSeenKey }: WiredPrep, opts?: pulumi.ComponentResourceOptions) {
    super("k3s:index:NodePrep", name, {}, opts);
    const { target } = wiring;
    const claim = new K3sResource<ClaimInputs, ClaimResults>(
      "Claim",
      name,
      { node: target, naming: namingOf(wiring.plan), __firstSeenKey: firstSeenKey as pulumi.Output<string> },
      { parent: this, dependsOn: after },
      ["hostKey"],
    );
    this.claim = claim;
    this.wiring = {
      ...wiring,
      target: { ...target, ssh: { ...target.ssh, hostKey: claim.result("hostKey") } },
    } as NodeWiring;

    const machine = prepareMachine(this.wiring, { parent: this, dependsOn: [claim] });
    const runtime = beforeInstall(this.wiring, { parent: this, dependsOn: [claim, ...machine.resources] });
    this.prepared = {
      resources: [claim, ...machine.resources, ...runtime.resources],
      restartOn: { ...machine.restartOn, ...runtime.restartOn },
    };
    this.registerOutputs();
  }
}
