// The resources that all others of a cluster depend on: identity, machines and roster.
import * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import { serversOf } from "../config/cluster";
import type { NodePlan } from "../config/needs/needs";
import type { Refusal } from "../providers/common/report";
import { fixedRefusals } from "../providers/procedures/cluster/fixed";
import type { Leaver } from "../providers/procedures/rollout/leave";
import { K3sResource } from "../providers/pulumi/resource";
import type { IdentityArgs, IdentityResults } from "../providers/resources/identity";
import { outlookOf } from "./outlook";
import { fixedAtCreation, planNode } from "./plan";
import type { Machines } from "./proxmox";
import { provideMachines } from "./proxmox";
import type { Roster } from "./roster";
import { createRoster, peersOf } from "./roster";
import type { NodeWiring } from "./wiring";
import { storedLogin } from "./wiring";

export interface ClusterCore extends Pick<NodeWiring, "peers" | "secretIfFrom" | "outlook"> {
  name: string;
  parent: pulumi.Resource;
  cluster: ClusterConfig;
  plans: NodePlan[];
  clusterId: pulumi.Output<string>;
  token: pulumi.Output<string>;
  machines: Machines;
  roster: Roster;
  /** Taken off the list, and not yet seen to be out of the cluster. */
  leaving: pulumi.Output<Leaver[]>;
}

export function createIdentity(
  name: string,
  cluster: ClusterConfig,
  parent: pulumi.Resource,
): K3sResource<IdentityArgs, IdentityResults> {
  const servers = serversOf(cluster).filter((server) => !server.paused);
  const agents = cluster.nodes.filter(
    ({ role, paused, ssh }) => role === "agent" && !paused && typeof ssh.host === "string",
  );
  const inputs = {
    name,
    adopt: cluster.adopt || undefined,
    // Only with addresses that are known, or machines that are made from the id could never be made.
    __servers: servers
      .filter(({ ssh }) => cluster.adopt || typeof ssh.host === "string")
      .map((server) => ({ name: server.name, ssh: storedLogin(server.ssh) })),
    __agents: cluster.adopt ? agents.map((agent) => ({ name: agent.name, ssh: storedLogin(agent.ssh) })) : undefined,
    __dataDir: cluster.dataDir,
  };
  return new K3sResource("Identity", name, inputs, { parent, additionalSecretOutputs: ["token"] }, [
    "cluster",
    "token",
  ]);
}

export function secretMarker(secretArgs: string[]): NodeWiring["secretIfFrom"] {
  return <T>(value: T, ...keys: string[]) =>
    keys.some((key) => secretArgs.includes(key)) ? (pulumi.secret(value) as pulumi.Output<T>) : value;
}

export function createCore(
  name: string,
  cluster: ClusterConfig,
  parent: pulumi.Resource,
  { secretArgs = [], alone }: { secretArgs?: string[]; alone?: boolean },
): ClusterCore {
  const plans = cluster.nodes.map((node) => planNode(cluster, node));
  const identity = createIdentity(name, cluster, parent);
  const clusterId = identity.result("cluster");
  const token = pulumi.secret(cluster.token ?? identity.result("token"));
  const outlook = outlookOf(name, cluster, alone);
  const machines = provideMachines(name, plans, clusterId, parent);
  const start = { name, parent, cluster, plans, clusterId, token, machines, outlook };
  const roster = createRoster(start);
  const paused = cluster.nodes.filter((node) => node.paused);
  const pausedNodes = roster
    .result("known")
    .apply((known) => paused.map((node) => known[node.name]?.nodeName ?? node.name));
  const maintenance = roster.result("known").apply((known) => {
    const held = paused.filter((node) => node.maintenance && node.name in known);
    return held.length > 0
      ? Object.fromEntries(held.map((node) => [node.name, known[node.name]?.nodeName]))
      : undefined;
  }) as pulumi.Output<Record<string, string>>;
  // A Roster that is left out of the run does not know that a node has been listed again.
  const leaving = roster.result("leaving").apply((all) => {
    const listed = new Set(cluster.nodes.map((node) => node.name));
    return all.filter(({ node }) => !listed.has(node.name));
  });
  const leavingAgents = leaving.apply((all) =>
    all.filter(({ role }) => role === "agent").map(({ nodeName }) => nodeName),
  );
  const movedTo = roster.result("moved").apply((moved) => moved?.url) as pulumi.Output<string>;
  const refusals = roster.result("fixed").apply((fixed) => {
    const found = fixedRefusals(fixed ?? {}, fixedAtCreation(cluster));
    // A ProxmoxRetirement stores the peers, and an empty list would update it.
    return found.length > 0 ? found : undefined;
  }) as pulumi.Output<Refusal[]>;
  const fromRoster = { pausedNodes, leavingAgents, maintenance, movedTo, refusals };
  return {
    ...start,
    roster,
    leaving,
    peers: { ...peersOf(cluster, clusterId, roster.result("servers")), ...fromRoster },
    secretIfFrom: secretMarker(secretArgs),
  };
}
