import type * as pulumi from "@pulumi/pulumi";
import type { Overview } from "../providers/procedures/operations/overview";
import type { Inputs } from "../providers/pulumi/resource";
import type { ClusterCore } from "./core";

/** The `Cluster`'s output for the `k3s-pulumi` command. The servers' logins are in the Roster already. */
export function overviewOf(
  { cluster, peers: { servers, ...peers }, secretIfFrom }: ClusterCore,
  context: string,
  apiEndpoint: pulumi.Output<string>,
): Inputs<Overview> {
  const nodesIn = (group: string): string[] =>
    cluster.nodes.filter(({ groups }) => groups.includes(group)).map(({ name }) => name);
  const { gate } = cluster.upgrade;
  return {
    groups: Object.fromEntries(Object.keys(cluster.groups).map((group) => [group, nodesIn(group)])),
    peers: { ...peers, gate: gate && secretIfFrom(gate, "upgrade") },
    context,
    apiEndpoint,
  };
}
