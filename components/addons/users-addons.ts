// `addons.manifests` and `addons.charts`.
import type { ClusterConfig } from "../../config/cluster";
import type { Addon } from "./addon";
import { lifecycleOf } from "./addon";

type Unplaced = Omit<Addon, "phase"> & { providesCni: boolean };

function manifests(cluster: ClusterConfig): Unplaced[] {
  return Object.entries(cluster.addons.manifests).map(([name, { files, objects, ...settings }]) => {
    const path = ["addons", "manifests", name];
    return {
      name,
      path,
      ...settings,
      ...lifecycleOf(cluster, settings),
      steps(read) {
        const inline = read.objects([...path, "objects"], objects);
        return [{ objects: [...read.files(path, files), ...inline], inline }];
      },
    };
  });
}

function charts(cluster: ClusterConfig): Unplaced[] {
  return Object.entries(cluster.addons.charts).map(([name, given]) => {
    const { dependsOn, providesCni, wait, mode, timeout, release = name, chart, ...source } = given;
    const path = ["addons", "charts", name];
    return {
      name,
      path,
      dependsOn,
      providesCni,
      wait,
      guard: `${source.namespace}/${release}`,
      ...lifecycleOf(cluster, given),
      steps: (read) => [
        { release: { ...source, name: release, chart: source.repository ? chart : read.chart(path, chart) } },
      ],
    };
  });
}

/** The addons that start before nodes are Ready, since they may be what makes them so. */
function earlyNames(addons: Unplaced[], builtIn: Addon[]): Set<string> {
  const reach = (name: string): string[] => [
    name,
    ...(addons.find((addon) => addon.name === name)?.dependsOn ?? []).flatMap(reach),
  ];
  const marked = addons.filter((addon) => addon.providesCni);
  if (marked.length > 0) return new Set(marked.flatMap(({ name }) => reach(name)));
  const isLate = (name: string): boolean => builtIn.some((addon) => addon.name === name && addon.phase !== "network");
  return new Set(addons.map(({ name }) => name).filter((name) => !reach(name).some(isLate)));
}

export function usersAddons(cluster: ClusterConfig, builtIn: Addon[]): Addon[] {
  const addons = [...manifests(cluster), ...charts(cluster)];
  const early =
    cluster.network.cni === "none" || addons.some((addon) => addon.providesCni)
      ? earlyNames(addons, builtIn)
      : new Set();
  return addons.map((addon) => ({ ...addon, phase: early.has(addon.name) ? "network" : "workloads" }));
}
