// The addons of a `Cluster`, in order: the pod network, Ready nodes, DNS, the other addons, and the removal checks.
import type * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../config/addresses";
import { K3sResource } from "../../providers/pulumi/resource";
import type { ChartDataArgs } from "../../providers/resources/addons/chart-data";
import type { ConditionArgs } from "../../providers/resources/addons/condition";
import type { EncryptionArgs } from "../../providers/resources/addons/encryption";
import { onceDone } from "../ordering";
import type { AddonWiring, ClusterContext, Condition, Phase, Step } from "./addon";
import type { Resources } from "./deployer";
import { Deployer } from "./deployer";
import { createClusterDns } from "./dns/resolvers";
import type { LoadedAddon } from "./load";
import { flannelBackend } from "./network/flannel";
import { createOwner, createRecord, createRemovals } from "./removals";

function createCondition(
  { name, peers }: AddonWiring,
  addon: LoadedAddon,
  condition: Condition,
  opts: pulumi.CustomResourceOptions,
): pulumi.Resource {
  const inputs = { cluster: peers.cluster, ...condition, __seconds: addon.timeout, __peers: peers };
  const title = `${name}-${condition.what.toLowerCase().replace(/\W+/g, "-")}`;
  const ignoreChanges = addon.mode === "once" ? ["after", "input"] : undefined;
  return new K3sResource<ConditionArgs>("Condition", title, inputs, { ...opts, ignoreChanges });
}

/** Gives what must finish before pods may send traffic: the check, or without encryption just `ready`. */
function createEncryptionCheck({ name, cluster, asChild, peers }: AddonWiring, ready: Resources): Resources {
  const { cni, encryption, podCidr } = cluster.network;
  const encrypted = cni === "flannel" ? flannelBackend(cluster) === "wireguard-native" : encryption;
  if (cni === "none" || !encrypted) return ready;
  const inputs = {
    cluster: peers.cluster,
    cni,
    families: podCidr.map(familyOf),
    nodes: cluster.nodes.filter((node) => !node.paused).map((node) => node.name),
    __peers: peers,
  };
  return [new K3sResource<EncryptionArgs>("Encryption", name, inputs, { ...asChild, dependsOn: ready })];
}

export function deployInCluster(addons: LoadedAddon[], context: ClusterContext, component: pulumi.Resource): void {
  const { name, peers, secretIfFrom } = context;
  // In the state of release 0.1.0, these resources are children of the `Cluster` itself.
  const asChild = { parent: component, aliases: [{ parent: context.parent }] };
  const wiring = { ...context, asChild };

  let created: pulumi.ProviderResource | undefined;
  const provider = (): pulumi.ProviderResource => (created ??= context.createProvider(asChild));
  const record = createRecord(wiring, addons);
  const deployer = new Deployer({
    name,
    provider,
    options: { ...asChild, deletedWith: createOwner(wiring, addons) },
    secretIfFrom,
  });

  const createStep = (addon: LoadedAddon, step: Step, after: Resources): Resources => {
    if ("objects" in step) return deployer.objects(addon, step, after);
    if ("release" in step) {
      const { resource, revision } = deployer.release(addon, step.release, after);
      if (!addon.guard) return [resource];
      const inputs = { cluster: peers.cluster, release: addon.guard, revision, __peers: peers };
      const opts = { ...asChild, dependsOn: [resource] };
      return [new K3sResource<ChartDataArgs>("ChartData", `${name}:${addon.guard}`, inputs, opts)];
    }
    const opts = { ...asChild, dependsOn: [provider(), ...after] };
    return ["create" in step ? step.create(name, peers, opts) : createCondition(wiring, addon, step.condition, opts)];
  };
  const deploy = (phase: Phase, after: Resources): Resources => {
    const inPhase = addons.filter((addon) => addon.phase === phase);
    return deployer.inOrder(inPhase, after, createStep);
  };

  const network = deploy("network", [record]);
  // `dependsOn` takes a promise of one resource, but not of none, so the record stands in.
  const nodesReady = onceDone([context.waitForNodes(network)]).then(([failed]) => failed ?? record);
  const ready = [...network, nodesReady];
  const dns = createClusterDns(wiring, deploy("dns", createEncryptionCheck(wiring, ready)));
  createRemovals(wiring, addons, record, deploy("workloads", [dns]));
}
