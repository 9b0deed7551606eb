import type * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../config/addresses";
import type { ClusterConfig } from "../config/cluster";
import { apiPortOf } from "../config/cluster";
import type { NodePlan } from "../config/needs/needs";
import { batchSize } from "../config/sections/upgrade";
import type { Naming } from "../providers/host/claim/claim";
import type { RosterInputs, RosterResults } from "../providers/procedures/cluster/roster";
import type { Peers } from "../providers/procedures/peers";
import type { Inputs } from "../providers/pulumi/resource";
import { K3sResource } from "../providers/pulumi/resource";
import type { RosterArgs } from "../providers/resources/roster";
import type { Target } from "../providers/ssh/target";
import type { ClusterCore } from "./core";
import { editsOf } from "./edits";
import { onceDone, valuesOnly } from "./ordering";
import { fixedAtCreation } from "./plan";
import { preflightInputsOf } from "./preflight-inputs";
import { storedLogin } from "./wiring";

export type Roster = K3sResource<
  RosterArgs,
  RosterResults & Required<Pick<RosterArgs, "endpoint">> & Pick<RosterInputs, "fixed" | "members">
>;

export function targetOf(
  clusterId: pulumi.Output<string>,
  { node }: NodePlan,
  instance?: pulumi.Input<string>,
): Inputs<Target> {
  return {
    cluster: clusterId,
    name: node.name,
    ssh: storedLogin(node.ssh),
    instance,
    paused: node.paused || undefined,
  };
}

export function namingOf({ cluster, node }: NodePlan): Naming {
  const { domain, podCidr } = cluster.network;
  const families = podCidr.map(familyOf);
  return { nodeNames: cluster.nodeNames, domain, families, address: node.address, interface: node.interface };
}

export function peersOf(
  cluster: ClusterConfig,
  clusterId: pulumi.Output<string>,
  servers: Inputs<Peers>["servers"],
): Inputs<Peers> {
  const { drain, gate, gateTimeout, maxUnavailable } = cluster.upgrade;
  return {
    cluster: clusterId,
    servers,
    pausedNodes: [],
    etcd: cluster.datastore.type === "etcd",
    bundledCni: cluster.network.cni === "flannel",
    singleNode: cluster.nodes.length === 1,
    dataDir: cluster.dataDir,
    apiPort: apiPortOf(cluster),
    batch: batchSize(maxUnavailable, cluster.nodes.filter((node) => node.role === "agent").length),
    drain,
    gate,
    gateTimeout,
    startTimeout: cluster.startTimeout,
  };
}

export function createRoster({
  name,
  parent,
  cluster,
  plans,
  clusterId,
  token,
  machines,
  outlook,
}: Omit<ClusterCore, "roster" | "leaving" | "peers" | "secretIfFrom">): Roster {
  const byName = <T>(valueOf: (plan: NodePlan) => T): Record<string, T> =>
    Object.fromEntries(plans.map((plan) => [plan.node.name, valueOf(plan)]));
  const member = ({ node }: NodePlan): Inputs<RosterArgs["members"][string]> => ({
    role: node.role,
    version: node.version,
    ssh: storedLogin(node.ssh),
    instance: machines.of(node.name).instance,
    paused: node.paused || undefined,
    address: node.address,
    interface: node.interface,
  });
  const wantedNode = ({ node: { role, version, address }, needs }: NodePlan): Inputs<RosterArgs["__adopt"][string]> => {
    return { role, version, address, token, datastore: cluster.datastore.type, config: needs.flags };
  };
  const inputs: Inputs<RosterArgs> = {
    cluster: clusterId,
    members: byName(member),
    fixed: fixedAtCreation(cluster),
    __checks: byName((plan) => ({ naming: namingOf(plan), checks: preflightInputsOf(plan) })),
    __peers: peersOf(cluster, clusterId, []),
    __removal: cluster.removal,
    __source: cluster.artifacts,
    __airgapImages: cluster.artifacts.airgapImages,
    __adopt: cluster.adopt ? byName(wantedNode) : {},
    __via: cluster.upgrade.via,
    __outlook: outlook,
    __edits: editsOf(cluster, plans, token),
  };
  const dependsOn = onceDone(plans.flatMap(({ node }) => machines.of(node.name).ready));
  const opts = { parent, dependsOn, additionalSecretOutputs: ["servers", "leaving"] };
  return new K3sResource("Roster", name, { ...valuesOnly(inputs), cluster: clusterId }, opts, [
    "known",
    "servers",
    "leaving",
    "moved",
    "endpoint",
    "fixed",
    "members",
  ]);
}
