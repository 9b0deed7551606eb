// What `k3s:verify` adds to a cluster: one resource after all others.
import type * as pulumi from "@pulumi/pulumi";
import type { Inputs } from "../providers/pulumi/resource";
import { K3sResource } from "../providers/pulumi/resource";
import type { VerificationArgs } from "../providers/resources/verification";
import type { LoadedAddon } from "./addons/load";
import { objectsOf } from "./addons/load";
import { virtualAddress } from "./addons/node-needs";
import { titleOf } from "./addons/objects/object";
import type { ClusterCore } from "./core";
import type { Nodes } from "./nodes";

function titlesOf(addon: LoadedAddon): string[] {
  const releases = addon.steps.flatMap((step) => ("release" in step ? [step.release] : []));
  return [...objectsOf(addon).map(titleOf), ...releases.map(({ namespace, name }) => `Release/${namespace}/${name}`)];
}

export function createVerification(
  { name, parent, cluster, clusterId, plans }: ClusterCore,
  { targets }: Nodes,
  {
    addons,
    apiEndpoint,
    after,
  }: { addons: LoadedAddon[]; apiEndpoint: pulumi.Output<string>; after: pulumi.Resource[] },
): void {
  if (!cluster.verify?.afterUp) return;
  const { image, lookup, timeout } = cluster.verify;
  const nodes = plans.map(({ node: { role }, needs }, index) => ({
    node: targets[index],
    role,
    datastore: role === "server" ? cluster.datastore.type : undefined,
    config: needs.flags,
  }));
  const verified = {
    nodes,
    apiEndpoint,
    vip: virtualAddress(cluster),
    upstreams: cluster.dns.upstreams,
    addons: addons.flatMap(titlesOf),
    image,
    lookup,
  };
  const inputs = { cluster: clusterId, __verified: verified, __seconds: timeout } as Inputs<VerificationArgs>;
  new K3sResource<VerificationArgs>("Verification", name, inputs, { parent, dependsOn: after });
}
