import semverLt from "semver/functions/lt";
import type { ClusterConfig } from "../cluster";
import type { Path, Problem } from "../problems";
import type { Mode } from "../sections/addon-options";
import type { AddonList } from "../sections/addons";
import { checkDns } from "./dns";
import { checkLoadBalancing } from "./load-balancing";
import { checkNetwork } from "./network";
import { when } from "../problems";

interface Entry {
  name: string;
  path: Path;
  dependsOn: string[];
  providesCni: boolean;
}

interface Pinned {
  version: string;
  mode?: Mode;
}

function entriesOf(addons: AddonList, root: Path): Entry[] {
  return (["manifests", "charts"] as const).flatMap((kind) =>
    Object.entries<Omit<Entry, "name" | "path">>(addons[kind]).map(([name, entry]) => ({
      ...entry,
      name,
      path: [...root, kind, name],
    })),
  );
}

function checkCycles(entries: Entry[]): Problem[] {
  const problems: Problem[] = [];
  const done = new Set<Entry>();
  const visit = (entry: Entry, trail: Entry[]): void => {
    if (trail.includes(entry)) {
      const cycle = [...trail.slice(trail.indexOf(entry)), entry].map(({ name }) => name);
      problems.push({ path: [...entry.path, "dependsOn"], message: `makes a cycle: ${cycle.join(" needs ")}` });
    } else if (!done.has(entry)) {
      for (const next of entries.filter(({ name }) => entry.dependsOn.includes(name))) visit(next, [...trail, entry]);
      done.add(entry);
    }
  };
  for (const entry of entries) visit(entry, []);
  return problems;
}

function checkSources(addons: AddonList, root: Path): Problem[] {
  const manifests = Object.entries(addons.manifests).flatMap(([name, { files, objects, mode }]) =>
    when(
      files.length + objects.length === 0 && mode !== "external",
      [...root, "manifests", name],
      "needs files or objects",
    ),
  );
  const seen = new Set<string>();
  const charts = Object.entries(addons.charts).flatMap(
    ([name, { chart, repository, version, namespace, release = name }]) => {
      const path = [...root, "charts", name];
      const isRepeated = seen.size === seen.add(`${namespace}/${release}`).size;
      return [
        ...when(Object.hasOwn(addons.manifests, name), path, "has the name of a manifest; rename one"),
        ...when(isRepeated, [...path, "release"], `another chart is already the release ${release} in ${namespace}`),
        ...when(
          (repository || chart.startsWith("oci://")) && !version,
          [...path, "version"],
          "is required, so that every run installs the same chart",
        ),
        ...when(
          repository?.startsWith("oci://"),
          [...path, "repository"],
          `write a registry's chart as chart: ${repository}/${chart}`,
        ),
      ];
    },
  );
  return [...manifests, ...charts];
}

/** The checks that need no cluster. `root` is where the config has the list. */
export function checkAddonList(addons: AddonList, root: Path): Problem[] {
  const builtIn = addons.delete.filter((title) => /^Namespace\/(default|kube-(system|public|node-lease))$/.test(title));
  return [
    ...checkSources(addons, root),
    ...checkCycles(entriesOf(addons, root)),
    ...builtIn.map((title) => ({
      path: [...root, "delete"],
      message: `${title} belongs to Kubernetes and cannot be deleted; remove it from the list`,
    })),
  ];
}

/** The oldest release of each built-in addon that understands what it is given. One from elsewhere is not judged. */
function checkReleases({ network, addons, adopt }: ClusterConfig): Problem[] {
  const { cni, vip, calico, cilium, metallb } = network;
  const { olm } = addons;
  const check = (path: Path, addon: Pinned, oldest: string, why: string): Problem[] =>
    when(
      (addon.mode ?? (adopt ? "external" : "managed")) !== "external" && semverLt(addon.version, oldest, true),
      [...path, "version"],
      `must be ${oldest} or later; an older one ${why}`,
    );
  const ofCalico = (): Problem[] =>
    calico.install === "operator"
      ? check(["network", "calico"], calico, "v3.32.0", "has its CRDs in another file, which files must name")
      : check(["network", "calico"], calico, "v3.24.0", "has its manifest elsewhere, which files must name");
  return [
    vip && !vip.image && check(["network", "vip"], vip, "v0.9.0", "cannot read the address's prefix length"),
    cni === "calico" && !calico.files && ofCalico(),
    cni === "cilium" && check(["network", "cilium"], cilium, "1.14.0", "names kubeProxyReplacement's values otherwise"),
    metallb && check(["network", "metallb"], metallb, "0.13.2", "has no IPAddressPool"),
    olm && !olm.files && check(["addons", "olm"], olm, "v0.17.0", "is published under another name"),
  ].flatMap((problems) => problems || []);
}

export function checkAddons(cluster: ClusterConfig): Problem[] {
  const { addons, network, serverConfig } = cluster;
  const takesCni = network.cni === "none" || (network.cni !== "flannel" && network[network.cni].mode === "external");
  const disabled = [serverConfig.disable ?? []].flat();
  return [
    ...checkNetwork(cluster),
    ...checkLoadBalancing(cluster),
    ...checkDns(cluster),
    ...checkReleases(cluster),
    ...checkAddonList(addons, ["addons"]),
    ...entriesOf(addons, ["addons"]).flatMap(({ path, providesCni }) =>
      when(
        providesCni && !takesCni,
        [...path, "providesCni"],
        "needs k3s:network.cni: none, or a CNI with mode: external",
      ),
    ),
    ...when(
      addons.traefik?.values && (disabled.includes("traefik") || serverConfig["disable-helm-controller"]),
      ["addons", "traefik", "values"],
      "has no effect, since k3s:serverConfig disables Traefik or the Helm controller",
    ),
  ];
}
