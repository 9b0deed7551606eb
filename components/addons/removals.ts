// The resources that decide what happens to an addon that is removed from the config.
import * as pulumi from "@pulumi/pulumi";
import type { Mode } from "../../config/sections/addon-options";
import { fingerprint } from "../../providers/common/fingerprint";
import { K3sResource } from "../../providers/pulumi/resource";
import type { RecordInputs, RecordResults } from "../../providers/resources/addons/record";
import type { RemovalsArgs } from "../../providers/resources/addons/removals";
import type { AddonWiring } from "./addon";
import type { Resources } from "./deployer";
import type { LoadedAddon } from "./load";
import { holdsData, titleOf } from "./objects/object";

type AddonRecord = K3sResource<RecordInputs, RecordResults>;

const namesIn = (addons: LoadedAddon[], mode: Mode): string[] =>
  addons.flatMap((addon) => (addon.mode === mode ? [addon.name] : [])).sort();

/**
 * What everything in the cluster is `deletedWith`, so that Pulumi forgets it instead of deleting it. That is right on
 * destroy, which then needs no API, and when an addon becomes external, which gives this resource another name.
 */
export function createOwner({ name, asChild, founding }: AddonWiring, addons: LoadedAddon[]): pulumi.Resource {
  const external = namesIn(addons, "external");
  const title = external.length > 0 ? `${name}-${fingerprint(external).slice(0, 8)}` : name;
  return new pulumi.ComponentResource("k3s:index:Custody", title, {}, { ...asChild, dependsOn: [founding] });
}

export function createRecord({ name, asChild, founding }: AddonWiring, addons: LoadedAddon[]): AddonRecord {
  const guardsOf = (managed: boolean): string[] =>
    addons.flatMap(({ guard, mode }) => (guard && (mode === "managed") === managed ? [guard] : [])).sort();
  const inputs = { guarded: guardsOf(true), unguarded: guardsOf(false) };
  return new K3sResource("AddonRecord", name, inputs, { ...asChild, dependsOn: [founding] }, ["departures"]);
}

/** Its objects and releases that Pulumi deletes when they leave the config, or with `all` also those that it keeps. */
function titlesOf({ steps }: LoadedAddon, { all = false } = {}): string[] {
  const titles = steps.flatMap((step) => {
    if ("release" in step) return [`Release/${step.release.namespace}/${step.release.name}`];
    if (!("objects" in step)) return [];
    return step.objects.filter((object) => all || !(step.retain || holdsData(object))).map(titleOf);
  });
  return titles.sort();
}

export function createRemovals(
  { name, cluster, asChild, peers, protect, outlook }: AddonWiring,
  addons: LoadedAddon[],
  record: AddonRecord,
  after: Resources,
): pulumi.Resource {
  const prunable = addons
    .filter(({ mode }) => mode === "managed")
    .map((addon): [string, string[]] => [addon.name, titlesOf(addon)]);
  const inputs = {
    cluster: peers.cluster,
    managed: namesIn(addons, "managed"),
    external: namesIn(addons, "external"),
    departures: record.result("departures"),
    delete: cluster.addons.delete,
    prunable: prunable.length > 0 ? Object.fromEntries(prunable) : undefined,
    __objects: addons.flatMap((addon) => titlesOf(addon, { all: true })),
    __on: addons.map((addon) => addon.name),
    __peers: peers,
    __outlook: outlook,
  };
  // Without a preview, Pulumi checks `protect` only when it gets to the resource, and a destroy starts with this one.
  return new K3sResource<RemovalsArgs>("AddonRemovals", name, inputs, { ...asChild, dependsOn: after, protect });
}
