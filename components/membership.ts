// The last of a cluster's own resources, which sees unlisted nodes out before Pulumi deletes theirs.
import * as pulumi from "@pulumi/pulumi";
import { hasNotLeft } from "../providers/procedures/node/removal-refusals";
import { K3sResource } from "../providers/pulumi/resource";
import { absentIfUnknown } from "../providers/pulumi/sdk-internals";
import type { MembershipArgs } from "../providers/resources/membership";
import type { ClusterCore } from "./core";
import { protection } from "./founding";
import type { Nodes } from "./nodes";
import { unwantedParts } from "./optional-parts";

type Membership = K3sResource<MembershipArgs, { left: string[] }>;

/**
 * An `up` that targets only an unlisted node calls nothing but its deletes, which take it for a `destroy`. The program
 * can tell, because a resource that is left out keeps its old outputs, and Pulumi deletes nothing once it has failed.
 */
async function refuseSkippedRemovals({ cluster, roster }: ClusterCore, membership: Membership): Promise<void> {
  const [members = {}, leaving = [], left] = await Promise.all([
    absentIfUnknown(roster.result("members")),
    absentIfUnknown(roster.result("leaving")),
    absentIfUnknown(membership.result("left")),
  ]);
  if (!left && pulumi.runtime.isDryRun()) return;
  const listed = new Set(cluster.nodes.map(({ name }) => name));
  const notOut = leaving.map(({ node }) => node.name).filter((name) => !left?.includes(name));
  const skipped = [...Object.keys(members), ...notOut].filter((name) => !listed.has(name));
  if (skipped.length > 0) throw new pulumi.RunError(skipped.map(hasNotLeft).join("\n"));
}

export function createMembership(
  core: ClusterCore,
  { targets, installs }: Nodes,
  after: pulumi.Input<pulumi.Resource>[],
): pulumi.Resource {
  const { name, parent, cluster, clusterId, roster, peers } = core;
  const inMaintenance = cluster.nodes.filter((node) => node.maintenance).map((node) => node.name);
  const inputs = {
    members: cluster.nodes.filter((node) => !node.paused).map((node) => node.name),
    maintenance: inMaintenance.length > 0 ? inMaintenance : undefined,
    __outlook: core.outlook,
    __cluster: clusterId,
    __peers: peers,
    __known: roster.result("known"),
    __leaving: core.leaving,
    __nodes: targets,
    __unwanted: Object.fromEntries(cluster.nodes.map((node) => [node.name, unwantedParts(cluster, node)])),
  };
  // Without a preview, Pulumi minds `protect` only when it gets to the resource, and it gets here before the nodes.
  const opts = { parent, dependsOn: [...installs, ...after], protect: protection(cluster) };
  const membership: Membership = new K3sResource(
    "Membership",
    name,
    inputs,
    { ...opts, additionalSecretOutputs: ["held"] },
    ["left"],
  );
  void refuseSkippedRemovals(core, membership);
  return membership;
}
