// `addons.manifests` and `addons.charts`.
import type { ClusterConfig } from "../../config/cluster";
import type { Path } from "../../config/problems";
import type { Mode } from "../../config/sections/addon-options";
import type { AddonList } from "../../config/sections/addons";
import type { Addon, KubernetesStep } from "./addon";
import { defaultMode } from "./addon";

/** An addon whose phase is not decided yet. */
type UsersAddon = Omit<Addon<KubernetesStep>, "phase"> & { providesCni: boolean };

export function manifestAddons({ manifests }: AddonList, root: Path, usualMode: Mode): UsersAddon[] {
  return Object.entries(manifests).map(([name, { files, objects, ...settings }]) => {
    const path = [...root, "manifests", name];
    return {
      name,
      path,
      ...settings,
      mode: settings.mode ?? usualMode,
      steps(read) {
        const inline = read.objects([...path, "objects"], objects);
        return [{ objects: [...read.files(path, files), ...inline], inline }];
      },
    };
  });
}

export function chartAddons({ charts }: AddonList, root: Path, usualMode: Mode): UsersAddon[] {
  return Object.entries(charts).map(([name, given]) => {
    const { dependsOn, providesCni, wait, mode, timeout, release = name, chart, ...source } = given;
    const path = [...root, "charts", name];
    return {
      name,
      path,
      dependsOn,
      providesCni,
      wait,
      guard: `${source.namespace}/${release}`,
      mode: mode ?? usualMode,
      timeout,
      steps: (read) => [
        { release: { ...source, name: release, chart: source.repository ? chart : read.chart(path, chart) } },
      ],
    };
  });
}

/** The addons that start before nodes are Ready, since they may be what makes them so. */
function earlyNames(addons: UsersAddon[], builtIn: Addon[]): Set<string> {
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
  const addons = [manifestAddons, chartAddons].flatMap((of) => of(cluster.addons, ["addons"], defaultMode(cluster)));
  const early =
    cluster.network.cni === "none" || addons.some((addon) => addon.providesCni)
      ? earlyNames(addons, builtIn)
      : new Set();
  return addons.map((addon) => ({ ...addon, phase: early.has(addon.name) ? "network" : "workloads" }));
}
