import * as pulumi from "@pulumi/pulumi";
import type { Role } from "../config/flags";
import type { NodePlan } from "../config/needs/needs";
import type { StandaloneNodeArgs } from "../config/parse";
import { parseStandaloneNode } from "../config/parse";
import { K3sResource } from "../providers/pulumi/resource";
import type { ClaimArgs, ClaimResults } from "../providers/resources/claim";
import type { ClusterCore } from "./core";
import { createIdentity, secretMarker } from "./core";
import { planNode } from "./plan";
import type { Prepared } from "./prep-resources";
import { prepareMachine } from "./prep-resources";
import { namingOf, peersOf, targetOf } from "./roster";
import { beforeInstall } from "./runtime-resources";
import type { NodeWiring } from "./wiring";

export interface NodePrepArgs extends Pick<StandaloneNodeArgs, "host" | "ssh" | "prep" | "network"> {
  /** Decides which ports a firewall opens. `server` when absent. */
  role?: Role;
}

interface Wired {
  wiring: NodeWiring;
  after: pulumi.Resource[];
  firstSeenKey?: pulumi.Input<string | undefined>;
}

/** The schema wants a release, and preparation is the same for all of them. */
const ANY_RELEASE = "v1.34.3+k3s1";

function wireAlone(name: string, { role = "server", ...args }: NodePrepArgs, parent: pulumi.Resource): Wired {
  const cluster = parseStandaloneNode(name, role, { ...args, version: ANY_RELEASE });
  const [plan] = cluster.nodes.map((node) => planNode(cluster, node)) as [NodePlan];
  const clusterId = createIdentity(name, cluster, parent).result("cluster");
  const peers = peersOf(cluster, clusterId, []);
  return {
    wiring: { name, plan, target: targetOf(clusterId, plan), peers, secretIfFrom: secretMarker([]) },
    after: [],
  };
}

/** Claims a machine and readies it for k3s. Deleting it puts back what it found. */
export class NodePrep extends pulumi.ComponentResource {
  /** As given, with the host key that the claim remembers. */
  readonly wiring: NodeWiring;

  readonly prepared: Prepared;

  constructor(name: string, args: NodePrepArgs | { wired: Wired }, opts?: pulumi.ComponentResourceOptions) {
    super("k3s:index:NodePrep", name, {}, opts);
    const { wiring, after, firstSeenKey } = "wired" in args ? args.wired : wireAlone(name, args, this);
    const { target } = wiring;
    const claim = new K3sResource<ClaimArgs, ClaimResults>(
      "Claim",
      name,
      {
        node: target,
        naming: namingOf(wiring.plan),
        destroyAdopted: wiring.plan.cluster.removal.destroyAdopted || undefined,
        // Used alone, it prepares a machine for a k3s that something else installs.
        __adopt: wiring.plan.cluster.adopt || !("wired" in args),
        __firstSeenKey: firstSeenKey as pulumi.Output<string>,
      },
      { parent: this, dependsOn: after },
      ["hostKey", "ledgerId"],
    );
    const ssh = { ...target.ssh, hostKey: claim.result("hostKey") };
    this.wiring = { ...wiring, target: { ...target, ssh }, ledgerId: claim.result("ledgerId") } as NodeWiring;

    const machine = prepareMachine(this.wiring, { parent: this, dependsOn: [claim] });
    const runtime = beforeInstall(this.wiring, { parent: this, dependsOn: [claim, ...machine.resources] });
    this.prepared = {
      resources: [claim, ...machine.resources, ...runtime.resources],
      restartOn: { ...machine.restartOn, ...runtime.restartOn },
    };
    this.registerOutputs();
  }
}

export function ofRole(preps: NodePrep[], role: Role): NodePrep[] {
  return preps.filter(({ wiring }) => wiring.plan.node.role === role);
}

export function unpaused(preps: NodePrep[]): NodePrep[] {
  return preps.filter(({ wiring }) => !wiring.plan.node.paused);
}

/** The preparation of one of the roster's nodes. */
export function prepOf(
  { name, parent, clusterId, machines, roster, peers, outlook, secretIfFrom }: ClusterCore,
  plan: NodePlan,
): NodePrep {
  const { instance, deletedWith } = machines.of(plan.node.name);
  const wiring = {
    name: `${name}-${plan.node.name}`,
    plan,
    target: targetOf(clusterId, plan, instance),
    peers,
    outlook,
    secretIfFrom,
  };
  const firstSeenKey = roster.result("known").apply((known) => known[plan.node.name]?.hostKey);
  const after = [roster, ...machines.prepare(wiring, { parent, dependsOn: [roster] }, firstSeenKey)];
  return new NodePrep(wiring.name, { wired: { wiring, after, firstSeenKey } }, { parent, deletedWith });
}
