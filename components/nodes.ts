// The middle of the graph: preparation and staging on all machines at once, then founding, servers and agents.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import type { NodePlan } from "../config/needs/needs";
import type { FoundingInputs } from "../providers/cluster/founding";
import type { StagingInputs } from "../providers/k3s/staging";
import { K3sResource } from "../providers/resource";
import { installInputs } from "./install-inputs";
import { K3sAgent, K3sServer } from "./k3s-node";
import { NodePrep } from "./node-prep";
import type { Machines } from "./proxmox";
import type { Roster } from "./roster";
import { targetOf } from "./roster";
import type { NodeWiring } from "./wiring";
import { asSecret } from "./wiring";

interface Parts extends Pick<NodeWiring, "peers" | "conceal"> {
  cluster: ClusterConfig;
  plans: NodePlan[];
  clusterId: pulumi.Output<string>;
  token: pulumi.Input<string>;
  machines: Machines;
  roster: Roster;
}

function createPrep(name: string, plan: NodePlan, parts: Parts, parent: pulumi.Resource): NodePrep {
  const { clusterId, machines, roster, peers, conceal } = parts;
  const { instance, deletedWith } = machines.of(plan.node.name);
  const wiring = {
    name: `${name}-${plan.node.name}`,
    plan,
    target: targetOf(clusterId, plan, instance),
    peers,
    conceal,
  };
  const firstSeenKey = roster.result("known").apply((known) => known[plan.node.name]?.hostKey);
  const after = [roster, ...machines.prepare(wiring, { parent, dependsOn: [roster] })];
  return new NodePrep(wiring.name, { wiring, after, firstSeenKey }, { parent, deletedWith });
}

function createStaging(name: string, preps: NodePrep[], { cluster }: Parts, parent: pulumi.Resource): pulumi.Resource {
  const active = preps.map((prep) => prep.wiring).filter(({ plan }) => !plan.node.paused);
  const { airgapImages, ...source } = cluster.artifacts;
  return new K3sResource<StagingInputs>(
    "Staging",
    name,
    {
      versions: Object.fromEntries(active.map(({ plan: { node } }) => [node.name, node.version])),
      airgapImages,
      __nodes: active.map(({ target }) => target),
      __source: source,
      __dataDir: cluster.dataDir,
    },
    { parent },
  );
}

function createFounding(
  name: string,
  servers: NodePrep[],
  after: pulumi.Resource[],
  parts: Parts,
  parent: pulumi.Resource,
): pulumi.Resource {
  const { cluster, clusterId, token, peers } = parts;
  const { podCidr, serviceCidr, domain, cni } = cluster.network;
  const { dataDir, nodeNames, datastore, serverConfig } = cluster;
  const active = servers.filter((server) => !server.wiring.plan.node.paused);
  return new K3sResource<FoundingInputs>(
    "Founding",
    name,
    {
      cluster: clusterId,
      fixed: {
        "network.podCidr": podCidr.join(","),
        "network.serviceCidr": serviceCidr.join(","),
        "network.domain": domain,
        "network.cni": cni,
        "serverConfig.cluster-dns": [serverConfig["cluster-dns"] ?? []]
          .flat()
          .filter((ip) => typeof ip === "string")
          .join(","),
        dataDir,
        nodeNames,
        datastore: datastore.type,
      },
      token: asSecret(token) as pulumi.Output<string>,
      __servers: active.map((server) => installInputs(server, token)),
      __peers: peers,
    },
    {
      parent,
      dependsOn: [...after, ...active.flatMap((server) => server.prepared.resources)],
      protect: cluster.protect || undefined,
    },
  );
}

export function createNodes(
  name: string,
  parts: Parts,
  parent: pulumi.Resource,
): { founding: pulumi.Resource; installs: pulumi.Resource[]; targets: NodeWiring["target"][] } {
  const preps = parts.plans.map((plan) => createPrep(name, plan, parts, parent));
  const ofRole = (role: string): NodePrep[] => preps.filter((prep) => prep.wiring.plan.node.role === role);
  const staging = createStaging(name, preps, parts, parent);
  const founding = createFounding(name, ofRole("server"), [staging], parts, parent);

  const install = (Node: typeof K3sServer, prep: NodePrep, after: pulumi.Resource[]): pulumi.Resource => {
    const { deletedWith } = parts.machines.of(prep.wiring.plan.node.name);
    return new Node(prep.wiring.name, { prep, token: parts.token, after }, { parent, deletedWith }).install;
  };
  // Servers take turns by a lock in the provider: a chain here would make a broken one wait for those before it.
  const servers = ofRole("server").map((prep) => install(K3sServer, prep, [founding]));
  const agents = ofRole("agent").map((prep) => install(K3sAgent, prep, servers));
  return { founding, installs: [...servers, ...agents], targets: preps.map((prep) => prep.wiring.target) };
}
