// A model of Pulumi's engine. It runs the real program and the real dynamic providers on the in-memory machines.
// It leaves out aliases, imports, delete-before-replace and a limit on parallel steps.
import { Cluster } from "../../../components";
import { printTheRest } from "../../../providers/pulumi/preview";
import type { World } from "../world";
import type { Flags } from "./deployment";
import { Deployment } from "./deployment";
import { asOwnProcess } from "./process";
import type { Program } from "./program";
import { inClear, unwrapped } from "./secrets";
import type { Properties, Resource, Selector } from "./state";
import type { DeleteFlags } from "./state-commands";
import { readable, renamed, tainted, without } from "./state-commands";

export type { Flags } from "./deployment";
export type { Properties, Resource, Selector } from "./state";

export interface Options extends Flags {
  /** Environment variables for this run, such as `K3S_LOST_NODES`. */
  env?: Record<string, string>;
}

export interface Run {
  ok: boolean;
  /** All errors and refusals. Empty when the run is `ok`. */
  error: string;
  /** The labels of the resources that failed or were refused, such as `Install k3s-server1`. */
  failed: string[];
  /** What changed, in order: `create`, `update`, `replace`, `delete` or `refresh`, and a label. */
  steps: string[];
  /** What the providers printed. */
  log: string;
  /** The stack's outputs after the run. */
  outputs: Properties;
}

/** What `stack export` writes. It stays as it is, whatever the stack does later. */
export interface ExportedState {
  readonly resources: readonly Resource[];
  readonly outputs: Properties;
}

/** The part of the world that stands for the providers' process. */
type ProviderProcess = Pick<World, "killed" | "endRun">;

/** Makes the resources of a config, and gives the stack's outputs. */
export type StackProgram = (config: Properties) => object | void;

function oneCluster(config) {
  const { kubeconfig, apiEndpoint, nodes } = new Cluster("k3s", config);
  return { kubeconfig, apiEndpoint, nodes };
}

/** Runs share the process with the providers, so only one may be under way at a time. */
export class Stack {
  state: Resource[] = [];
  #name = "dev";
  /** With their secrets wrapped. */
  #outputs: Properties = {};

  constructor(
    private readonly world: ProviderProcess,
    /** The arguments of the `Cluster`. Edit them directly, or with `set`. */
    public config: Properties,
    private readonly program: StackProgram,
  ) {}

  get outputs(): Properties {
    return unwrapped(this.#outputs).values;
  }

  /** Sets a dotted path, such as `nodes.agent1.paused`. `undefined` removes it. */
  set(path: string, value: unknown) {
    const keys = path.split(".");
    const last = keys.pop();
    const section = keys.reduce((parent, key) => (parent[key] ??= {}), this.config);
    if (value === undefined) delete section[last];
    else section[last] = structuredClone(value);
    return this;
  }

  /** The stored resource with this label. */
  resource(label: string) {
    return this.state.find((resource) => resource.label === label && !resource.pendingDelete);
  }

  /** As with `--skip-preview`. To kill a run, inject a fault into the world first. */
  up(options: Options = {}) {
    return this.#run(options, false, async (deployment) => {
      await deployment.up(this.#program());
      if (deployment.errors.length === 0) this.#outputs = deployment.outputs;
    });
  }

  preview(options: Options = {}) {
    return this.#run(options, true, (deployment) => deployment.up(this.#program()));
  }

  refresh(options: Options = {}) {
    return this.#run(options, false, (deployment) => deployment.refresh());
  }

  destroy(options: Options = {}) {
    return this.#run(options, false, async (deployment) => {
      await deployment.destroy(this.#program());
      if (this.state.length === 0) this.#outputs = {};
    });
  }

  /** `pulumi state taint`. */
  taint(selector: Selector) {
    return this.#edit(() => tainted(this.state, selector));
  }

  /** `pulumi state unprotect --all`. */
  unprotect() {
    return this.#edit(() => this.state.map((resource) => ({ ...resource, protect: false })));
  }

  /** `pulumi state delete`. */
  deleteFromState(selector: Selector, flags: DeleteFlags = {}) {
    return this.#edit(() => without(this.state, selector, flags));
  }

  /** `pulumi stack rename`. */
  rename(name: string) {
    this.#name = name;
    return this.#edit(() => renamed(this.state, name));
  }

  exportState(): ExportedState {
    return { resources: [...this.state], outputs: this.#outputs };
  }

  importState({ resources, outputs }: ExportedState) {
    this.#outputs = outputs;
    return this.#edit(() => [...resources]);
  }

  /** All that can be read of the state without its passphrase, as a JSON list of resources and the stack's outputs. */
  stateInClear() {
    const { values, marks } = unwrapped(this.#outputs);
    return JSON.stringify([...this.state.map(readable), { urn: "stack", outputs: inClear(values, marks) }]);
  }

  #edit(edited: () => Resource[]): Pick<Run, "ok" | "error"> {
    try {
      this.state = edited();
      return { ok: true, error: "" };
    } catch (error) {
      return { ok: false, error: error.message };
    }
  }

  #program(): Program {
    return { stack: this.#name, run: () => this.program(structuredClone(this.config)) };
  }

  async #run({ env = {}, ...flags }: Options, preview: boolean, work: (deployment: Deployment) => Promise<void>) {
    const deployment = new Deployment(preview ? [...this.state] : this.state, flags, preview, () => this.world.killed);
    const untilExit = () => work(deployment).finally(printTheRest);
    const log = await asOwnProcess(env, untilExit).finally(() => this.world.endRun());
    const { errors, failed, steps } = deployment;
    const error = errors.join("\n");
    return { ok: errors.length === 0, error, failed, steps, log, outputs: this.outputs } as Run;
  }
}

/** An empty stack, whose program is one `Cluster` named `k3s` unless another is given. */
export function newStack(world: ProviderProcess, config: Properties, program: StackProgram = oneCluster) {
  return new Stack(world, structuredClone(config), program);
}
