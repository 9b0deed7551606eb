// Reads what the addons name, and finds the mistakes that only show then.
import { isDeepStrictEqual } from "node:util";
import type { ClusterConfig } from "../../config/cluster";
import type { Path, Problem } from "../../config/problems";
import { ConfigError } from "../../config/problems";
import { didYouMean } from "../../config/values";
import type { Addon, Step } from "./addon";
import { addonsOf } from "./catalog";
import type { KubeObject } from "./objects/object";
import { holdsData, identityOf, titleOf } from "./objects/object";
import { readerInto } from "./objects/reader";
import { staticPodsOf } from "./node-needs";

export interface LoadedAddon<S extends Step = Step> extends Omit<Addon, "steps"> {
  steps: S[];
}

/** The objects that the user agrees to delete, and where the config lists them. */
interface DeleteList {
  path: Path;
  names: string[];
}

export const objectsOf = ({ steps }: LoadedAddon): KubeObject[] =>
  steps.flatMap((step) => ("objects" in step && !step.shared ? step.objects : []));

function checkNames(addons: LoadedAddon[]): Problem[] {
  const names = addons.map(({ name }) => name);
  return addons.flatMap(({ name, path, phase, dependsOn = [] }, index) => [
    ...(names.indexOf(name) < index
      ? [{ path, message: "has the name of a built-in addon that is enabled; rename it" }]
      : []),
    ...dependsOn.flatMap((wanted) => {
      const other = addons.find((addon) => addon.name === wanted);
      if (other && (phase !== "network" || other.phase === "network")) return [];
      const message = other
        ? `${wanted} needs Ready nodes, which need ${name}; that is a cycle`
        : `there is no addon called ${wanted}${didYouMean(wanted, names)}`;
      return [{ path: [...path, "dependsOn"], message }];
    }),
  ]);
}

function checkObjects(addons: LoadedAddon[], toDelete: DeleteList): Problem[] {
  const problems: Problem[] = [];
  const seen = new Map<string, { owner: string; object: KubeObject }>();
  for (const addon of addons) {
    for (const object of objectsOf(addon)) {
      const [title, earlier] = [titleOf(object), seen.get(identityOf(object))];
      if (!earlier) seen.set(identityOf(object), { owner: addon.name, object });
      // Manifests often each bring the namespace that they share.
      else if (object.kind !== "Namespace" || !isDeepStrictEqual(object, earlier.object)) {
        const where = earlier.owner === addon.name ? "twice" : `here and in ${earlier.owner}`;
        problems.push({ path: addon.path, message: `${title} is defined ${where}; keep one` });
      }
      const needed = toDelete.names.find(
        (name) => (name === title && holdsData(object)) || name === `Namespace/${object.metadata.namespace}`,
      );
      if (needed)
        problems.push({ path: toDelete.path, message: `${needed} is still needed: ${addon.name} has ${title}` });
    }
    for (const step of addon.steps) {
      if ("release" in step && toDelete.names.includes(`Namespace/${step.release.namespace}`)) {
        const message = `Namespace/${step.release.namespace} is still needed: ${addon.name} is installed in it`;
        problems.push({ path: toDelete.path, message });
      }
    }
  }
  return problems;
}

/** Reads the addons' files, and adds every mistake to `problems`. */
export function readAddons<S extends Step>(
  addons: Addon<S>[],
  toDelete: DeleteList,
  problems: Problem[],
): LoadedAddon<S>[] {
  const read = readerInto(problems);
  const loaded = addons.map((addon) => ({
    ...addon,
    steps: addon.mode === "external" ? [] : (addon.steps?.(read) ?? []),
  }));
  problems.push(...checkNames(loaded), ...checkObjects(loaded, toDelete));
  return loaded;
}

/** A cluster's addons, of which `managed` get that mode. Throws one `ConfigError` that holds every mistake. */
export function loadAddons(cluster: ClusterConfig, managed: string[] = []): LoadedAddon[] {
  const problems: Problem[] = [];
  const listed = addonsOf(cluster).map((addon): Addon =>
    managed.includes(addon.name) ? { ...addon, mode: "managed" } : addon,
  );
  const addons = readAddons(listed, { path: ["addons", "delete"], names: cluster.addons.delete }, problems);
  for (const node of cluster.nodes) staticPodsOf(node, problems);
  if (problems.length > 0) throw new ConfigError(problems);
  return addons;
}
