// Turns addons' steps into resources, each after what it needs.
import type * as pulumi from "@pulumi/pulumi";
import type { ChartDataInputs } from "../../providers/addons/chart-data";
import type { ConditionInputs } from "../../providers/addons/condition";
import { K3sResource } from "../../providers/resource";
import type { Objects, Step } from "./addon";
import type { AddonWiring } from "./index";
import type { LoadedAddon } from "./load";
import type { KubeObject } from "./objects/object";
import { foundationName, foundationsOf, identityOf, isFoundation, isSupport } from "./objects/object";
import type { Manner } from "./objects/resources";
import { createObject, createRelease } from "./objects/resources";

type Resources = pulumi.Resource[];

const USUAL_SECONDS = 600;

export class Deployer {
  readonly #finished = new Map<string, Resources>();
  readonly #objects = new Map<string, pulumi.Resource>();
  readonly #foundations = new Map<string, pulumi.Resource>();

  constructor(
    private readonly wiring: AddonWiring,
    private readonly custody: pulumi.Resource,
  ) {}

  /** Registers the addons of one phase, and gives the resources whose end is the phase's. */
  phase(addons: LoadedAddon[], after: Resources): Resources {
    // Namespaces and CRDs go first whichever addon has them, so that sharing one needs no `dependsOn`.
    for (const addon of addons) {
      for (const step of addon.steps.filter((step) => "objects" in step)) {
        for (const object of step.objects.filter(isFoundation)) {
          this.#foundations.set(foundationName(object), this.#object(addon, step, object, after));
        }
      }
    }
    const finish = (name: string): Resources => {
      const addon = addons.find((candidate) => candidate.name === name);
      if (addon && !this.#finished.has(name)) {
        const start = [...after, ...(addon.dependsOn ?? []).flatMap(finish)];
        this.#finished.set(
          name,
          addon.steps.reduce((earlier, step) => this.#step(addon, step, earlier), start),
        );
      }
      return this.#finished.get(name) ?? [];
    };
    return [...new Set([...after, ...addons.flatMap(({ name }) => finish(name))])];
  }

  #step(addon: LoadedAddon, step: Step, after: Resources): Resources {
    const { name, parent, peers, provider } = this.wiring;
    if ("objects" in step) {
      const wave = (objects: KubeObject[], earlier: Resources): Resources =>
        objects.length > 0 ? objects.map((object) => this.#object(addon, step, object, earlier)) : earlier;
      const rest = step.objects.filter((object) => !isFoundation(object));
      const founded = [...after, ...wave(step.objects.filter(isFoundation), [])];
      return wave(
        rest.filter((object) => !isSupport(object)),
        wave(rest.filter(isSupport), founded),
      );
    }
    if ("release" in step) {
      const { namespace, name: release } = step.release;
      const opts = this.#options(addon, [...after, ...this.#founded([`core/Namespace/${namespace}`])]);
      if (step.release.takeOver) opts.import = `${namespace}/${release}`;
      const { resource, revision } = createRelease(name, step.release, this.#manner(addon, true), opts);
      if (!addon.guard) return [resource];
      const inputs = { cluster: peers.cluster, release: addon.guard, revision, __peers: peers };
      return [
        new K3sResource<ChartDataInputs>("ChartData", `${name}:${addon.guard}`, inputs, {
          parent,
          dependsOn: [resource],
        }),
      ];
    }
    const opts = { parent, dependsOn: [provider(), ...after] };
    if ("create" in step) return [step.create(name, peers, opts)];
    const inputs = { cluster: peers.cluster, ...step.condition, __seconds: addon.timeout, __peers: peers };
    const title = `${name}-${step.condition.what.toLowerCase().replace(/\W+/g, "-")}`;
    const ignoreChanges = addon.mode === "once" ? ["after", "input"] : undefined;
    return [new K3sResource<ConditionInputs>("Condition", title, inputs, { ...opts, ignoreChanges })];
  }

  #object(addon: LoadedAddon, step: Objects, object: KubeObject, after: Resources): pulumi.Resource {
    const key = `${identityOf(object)}${step.shared ? " shared" : ""}`;
    const resource =
      this.#objects.get(key) ??
      createObject(
        this.wiring.name,
        object,
        { ...this.#manner(addon, step.inline?.includes(object) ?? false), shared: step.shared },
        this.#options(addon, [...after, ...this.#founded(foundationsOf(object))], step.retain),
      );
    this.#objects.set(key, resource);
    return resource;
  }

  #founded(names: string[]): Resources {
    return names.flatMap((name) => this.#foundations.get(name) ?? []);
  }

  #manner({ path, wait = true, timeout = USUAL_SECONDS }: LoadedAddon, fromConfig: boolean): Manner {
    return { wait, timeout, conceal: (value) => (fromConfig ? this.wiring.conceal(value, String(path[0])) : value) };
  }

  #options({ mode }: LoadedAddon, dependsOn: Resources, retain = false): pulumi.CustomResourceOptions {
    return {
      parent: this.wiring.parent,
      provider: this.wiring.provider(),
      dependsOn,
      deletedWith: this.custody,
      retainOnDelete: retain || mode === "once" || undefined,
      ignoreChanges: mode === "once" ? ["*"] : undefined,
    };
  }
}
