// `Addons` without a `Cluster`: manifests and charts on whatever cluster a kubeconfig names.
import { dirname, join, relative } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import type { Problem } from "../../config/problems";
import { ConfigError } from "../../config/problems";
import type { StandaloneAddons } from "../../config/standalone-addons";
import { parseStandaloneAddons } from "../../config/standalone-addons";
import { fingerprint } from "../../providers/common/fingerprint";
import { K3sResource } from "../../providers/pulumi/resource";
import type { DeletionsArgs } from "../../providers/resources/addons/deletions";
import { providerFor } from "../kubernetes-provider";
import type { KubernetesStep, Release } from "./addon";
import { Deployer } from "./deployer";
import type { ClusterAccess } from "./kubeconfig";
import { readKubeconfig } from "./kubeconfig";
import type { LoadedAddon } from "./load";
import { readAddons } from "./load";
import { chartAddons, manifestAddons } from "./users-addons";

interface Loaded {
  settings: StandaloneAddons;
  addons: LoadedAddon<KubernetesStep>[];
}

/** Throws one `ConfigError` that holds every mistake. */
export function loadStandalone(name: string, args: unknown): Loaded {
  const settings = parseStandaloneAddons(name, args);
  const problems: Problem[] = [];
  if (typeof settings.kubeconfig === "string") readKubeconfig(settings.kubeconfig, settings.context, problems);
  const listed = [...manifestAddons(settings, [], "managed"), ...chartAddons(settings, [], "managed")];
  const addons = readAddons(
    listed.map((addon) => ({ ...addon, phase: "workloads" })),
    { path: ["delete"], names: settings.delete },
    problems,
  );
  if (problems.length > 0) throw new ConfigError(problems, name);
  return { settings, addons };
}

function accessOf(name: string, { kubeconfig, context }: StandaloneAddons): pulumi.Output<ClusterAccess> {
  return pulumi.output(kubeconfig).apply((given) => {
    const problems: Problem[] = [];
    const access = readKubeconfig(given, context, problems);
    if (!access) throw new ConfigError(problems, name);
    return access;
  });
}

/** Has Helm itself spare what holds data, since `destroy` uninstalls a release with no chance to refuse. */
function keepingData(release: Release): Release {
  const program = join(dirname(require.resolve("k3s-pulumi/package.json")), "components/addons/helm-post-renderer.sh");
  return {
    ...release,
    // Relative, so that the state is the same in every checkout.
    postRenderer: `./${relative(".", program)}`,
    // A release that someone else installed is not marked until its first upgrade has worked.
    retain: release.takeOver,
  };
}

export function deployStandalone(name: string, { settings, addons }: Loaded, parent: pulumi.Resource): void {
  const access = accessOf(name, settings);
  const { kubeconfig } = access;
  const clusterIdentifier = pulumi.unsecret(access.identifier);
  // An object without a namespace goes to `default`, as its resource's name says, and not to the context's.
  const provider = providerFor(name, { kubeconfig, clusterIdentifier, namespace: "default" }, { parent });

  // A new list gives this a new name. Pulumi then deletes the old one after the objects that it prunes.
  const deletions = new K3sResource<DeletionsArgs>(
    "AddonDeletions",
    `${name}-${fingerprint(settings.delete.toSorted()).slice(0, 8)}`,
    { cluster: provider.id, delete: settings.delete.toSorted(), __kubeconfig: pulumi.secret(kubeconfig) },
    { parent },
  );

  const deployer = new Deployer({ name, provider: () => provider, options: { parent } });
  void deployer.inOrder(addons, [deletions], (addon, step, after) =>
    "objects" in step
      ? deployer.objects(addon, step, after)
      : [deployer.release(addon, keepingData(step.release), after).resource],
  );
}
