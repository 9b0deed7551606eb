// Turns addons' manifests and charts into Kubernetes resources, each after what it needs.
import type * as pulumi from "@pulumi/pulumi";
import type { Objects, Release, Step } from "./addon";
import type { LoadedAddon } from "./load";
import type { KubeObject } from "./objects/object";
import { identityOf, isPodDependency, isPrerequisite, prerequisiteName, prerequisitesOf } from "./objects/object";
import type { ApplySettings, CreatedRelease } from "./objects/resources";
import { createObject, createRelease } from "./objects/resources";

export type Resources = (pulumi.Resource | Promise<pulumi.Resource>)[];

const DEFAULT_TIMEOUT_SECONDS = 600;

export interface DeployerSettings {
  /** What the resources' names start with. */
  name: string;
  /** Not called when there is nothing to apply. */
  provider: () => pulumi.ProviderResource;
  /** For every object and release. */
  options: pulumi.CustomResourceOptions;
  /** Makes a value secret if the config key that it comes from holds a secure value. */
  secretIfFrom?: (value: unknown, configKey: string) => unknown;
}

export class Deployer {
  readonly #lastResources = new Map<string, Resources>();
  readonly #objects = new Map<string, pulumi.Resource>();
  readonly #prerequisites = new Map<string, pulumi.Resource>();

  constructor(private readonly settings: DeployerSettings) {}

  /** Registers addons in the order of their `dependsOn`, and gives the resources that finish last. */
  inOrder<S extends Step>(
    addons: LoadedAddon<S>[],
    after: Resources,
    createStep: (addon: LoadedAddon<S>, step: S, after: Resources) => Resources,
  ): Resources {
    for (const addon of addons) this.#createPrerequisites(addon, after);
    const deploy = (name: string): Resources => {
      const addon = addons.find((candidate) => candidate.name === name);
      if (addon && !this.#lastResources.has(name)) {
        let earlier = [...after, ...(addon.dependsOn ?? []).flatMap(deploy)];
        for (const step of addon.steps) earlier = createStep(addon, step, earlier);
        this.#lastResources.set(name, earlier);
      }
      return this.#lastResources.get(name) ?? [];
    };
    return [...new Set([...after, ...addons.flatMap(({ name }) => deploy(name))])];
  }

  /** Registers namespaces and CRDs, then what pods need in order to start, then the rest. */
  objects(addon: LoadedAddon, step: Objects, after: Resources): Resources {
    const create = (objects: KubeObject[], earlier: Resources): Resources =>
      objects.length > 0 ? objects.map((object) => this.#object(addon, step, object, earlier)) : earlier;
    const others = step.objects.filter((object) => !isPrerequisite(object));
    const prerequisites = create(step.objects.filter(isPrerequisite), []);
    const podDependencies = create(others.filter(isPodDependency), [...after, ...prerequisites]);
    const rest = others.filter((object) => !isPodDependency(object));
    return create(rest, podDependencies);
  }

  release(addon: LoadedAddon, release: Release, after: Resources): CreatedRelease {
    const namespace = this.#prerequisitesNamed([`core/Namespace/${release.namespace}`]);
    const opts = this.#options(addon, [...after, ...namespace], release.retain);
    if (release.takeOver) opts.import = `${release.namespace}/${release.name}`;
    return createRelease(this.settings.name, release, this.#applySettings(addon, true), opts);
  }

  /** Namespaces and CRDs go first whichever addon has them, so that sharing one needs no `dependsOn`. */
  #createPrerequisites(addon: LoadedAddon, after: Resources): void {
    for (const step of addon.steps.filter((step) => "objects" in step)) {
      for (const object of step.objects.filter(isPrerequisite)) {
        this.#prerequisites.set(prerequisiteName(object), this.#object(addon, step, object, after));
      }
    }
  }

  #prerequisitesNamed(names: string[]): Resources {
    return names.flatMap((name) => this.#prerequisites.get(name) ?? []);
  }

  #object(addon: LoadedAddon, step: Objects, object: KubeObject, after: Resources): pulumi.Resource {
    const key = `${identityOf(object)}${step.shared ? " shared" : ""}`;
    const resource =
      this.#objects.get(key) ??
      createObject(
        this.settings.name,
        object,
        { ...this.#applySettings(addon, step.inline?.includes(object) ?? false), shared: step.shared },
        this.#options(addon, [...after, ...this.#prerequisitesNamed(prerequisitesOf(object))], step.retain),
      );
    this.#objects.set(key, resource);
    return resource;
  }

  #applySettings(
    { path, wait = true, timeout = DEFAULT_TIMEOUT_SECONDS }: LoadedAddon,
    fromConfig: boolean,
  ): ApplySettings {
    const { secretIfFrom } = this.settings;
    return {
      wait,
      timeout,
      secretIfFrom: (value) => (fromConfig && secretIfFrom ? secretIfFrom(value, String(path[0])) : value),
    };
  }

  #options({ mode }: LoadedAddon, dependsOn: Resources, retain = false): pulumi.CustomResourceOptions {
    return {
      ...this.settings.options,
      provider: this.settings.provider(),
      dependsOn,
      retainOnDelete: retain || mode === "once" || undefined,
      ignoreChanges: mode === "once" ? ["*"] : undefined,
    };
  }
}
