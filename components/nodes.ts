// The middle of the graph: preparation and staging on all machines at once, then founding, servers and agents.
import type * as pulumi from "@pulumi/pulumi";
import { K3sResource } from "../providers/pulumi/resource";
import type { StagingArgs } from "../providers/resources/staging";
import type { UpgradeStepsArgs } from "../providers/resources/upgrade-steps";
import { laterAddons } from "./addons/after-adoption";
import { createCacheAhead } from "./addons/dns/node-local";
import type { ClusterCore } from "./core";
import { createFounding, protection } from "./founding";
import { storedInstallInputs } from "./install-inputs";
import { K3sAgent, K3sServer } from "./k3s-node";
import type { NodePrep } from "./node-prep";
import { ofRole, prepOf, unpaused } from "./node-prep";
import { onceDone, valuesOnly } from "./ordering";
import type { NodeWiring } from "./wiring";

export interface Nodes {
  founding: pulumi.Resource;
  installs: pulumi.Resource[];
  targets: NodeWiring["target"][];
}

function createStaging({ name, parent, cluster }: ClusterCore, preps: NodePrep[]): pulumi.Resource {
  const active = unpaused(preps).map((prep) => prep.wiring);
  const { airgapImages, ...source } = cluster.artifacts;
  const inputs = {
    versions: Object.fromEntries(active.map(({ plan: { node } }) => [node.name, node.version])),
    airgapImages,
    __nodes: valuesOnly(active.map(({ target }) => target)),
    __source: source,
    __dataDir: cluster.dataDir,
  };
  // Preparation may reboot a machine, which would cut an upload short.
  const dependsOn = onceDone(preps.flatMap((prep) => prep.prepared.resources));
  // Nothing depends on it, so a destroy without a preview would drop it before it meets a protected resource.
  return new K3sResource<StagingArgs>("Staging", name, inputs, { parent, dependsOn, protect: protection(cluster) });
}

function createUpgradeSteps(core: ClusterCore, preps: NodePrep[], founding: pulumi.Resource): pulumi.Resource[] {
  const { name, parent, cluster, clusterId, token, peers } = core;
  const { via, waive } = cluster.upgrade;
  if (via.length === 0) return [];
  const active = unpaused(preps);
  const inputs = {
    cluster: clusterId,
    via,
    versions: Object.fromEntries(active.map(({ wiring: { plan } }) => [plan.node.name, plan.node.version])),
    __nodes: valuesOnly(active.map((prep) => storedInstallInputs(prep, token))),
    __peers: peers,
    __source: cluster.artifacts,
    __adopt: cluster.adopt,
    __waive: waive,
    __outlook: core.outlook,
  };
  const opts = { parent, dependsOn: onceDone([founding]) };
  return [new K3sResource<UpgradeStepsArgs>("UpgradeSteps", name, inputs, opts)];
}

export function createNodes(core: ClusterCore): Nodes {
  const { parent, token, machines } = core;
  const preps = core.plans.map((plan) => prepOf(core, plan));
  const founding = createFounding(core, preps, onceDone([createStaging(core, preps)]));
  const founded = onceDone([
    founding,
    ...createCacheAhead({ ...core, founding }, laterAddons(core.cluster, founding)),
    ...createUpgradeSteps(core, preps, founding),
  ]);

  const install = (
    Node: typeof K3sServer | typeof K3sAgent,
    prep: NodePrep,
    after: Promise<pulumi.Resource[]>,
  ): pulumi.Resource => {
    const { deletedWith } = machines.of(prep.wiring.plan.node.name);
    return new Node(prep.wiring.name, { wired: { prep, token, after } }, { parent, deletedWith }).install;
  };
  // Servers take turns by a lock in the provider: a chain here would make a broken one wait for those before it.
  const servers = ofRole(preps, "server").map((prep) => install(K3sServer, prep, founded));
  const serversUp = onceDone(servers);
  const agents = ofRole(preps, "agent").map((prep) => install(K3sAgent, prep, serversUp));
  return { founding, installs: [...servers, ...agents], targets: preps.map((prep) => prep.wiring.target) };
}
