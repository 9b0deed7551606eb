// The explorer's ground in the lab: Pulumi itself, SSH, and containers with the instant k3s.
import type { Lab } from "../../lab/harness";
import type { Config, Ground, OpenGround, Run, RunOptions, Sight, StateCommand } from "../ground";
import { MACHINES } from "../model";
import type { Command, Deed, Fault, Label, NodeName, Verb } from "../steps";
import { mostServersDown, settle } from "./cluster";
import { arm } from "./faults";
import { LabMachine } from "./machine";
import { LabStack } from "./stack";

class LabGround implements Ground {
  /** The machines that a stack file has listed. The product cannot know the others' addresses. */
  readonly #used = new Map<NodeName, LabMachine>();
  #sight: Sight = { machines: {}, nodes: [] };

  constructor(
    private readonly stack: LabStack,
    private readonly machines: Record<NodeName, LabMachine>,
  ) {}

  configure(config: Config) {
    const nodes = structuredClone(config.nodes);
    for (const name of Object.keys(nodes)) {
      this.#used.set(name, this.machines[name]);
      nodes[name].host = this.machines[name].address;
    }
    return this.stack.configure({ ...config, nodes });
  }

  run(verb: Verb, { fault, env, ...flags }: RunOptions) {
    const hasPreview = verb === "up" && !flags.skipPreview;
    const work = (more?: NodeJS.ProcessEnv) =>
      this.stack.run(verb, { ...flags, skipPreview: !hasPreview }, { ...env, ...more });
    return this.#watch(work, fault, hasPreview);
  }

  operate(command: Command, names: string[], fault?: Fault) {
    const work = async (env?: NodeJS.ProcessEnv) => {
      const run = await this.stack.operate([command, ...names, "--yes"], env);
      // A console does not outlive its machine's reboot.
      for (const machine of this.#used.values()) machine.console.close();
      return run;
    };
    return this.#watch(work, fault, false);
  }

  async #watch(work: (env?: NodeJS.ProcessEnv) => Promise<Omit<Run, "struck">>, fault: Fault, hasPreview: boolean) {
    const armed = fault && (await arm(fault, this.machines[fault.node], this.stack.folder, hasPreview));
    const run = await work(armed?.env);
    const struck = (await armed?.end()) ?? false;
    const before = this.#sight;
    this.#sight = await settle(this.#used);
    return { ...run, struck, mostServersDown: await mostServersDown(this.#used, before, this.#sight) };
  }

  resources() {
    return this.stack.resources();
  }

  editState(command: StateCommand, label?: Label) {
    return this.stack.editState(command, label);
  }

  exportState() {
    return this.stack.exportState();
  }

  importState(state: string) {
    return this.stack.importState(state);
  }

  async act(node: NodeName, deed: Deed) {
    await this.machines[node].act(deed);
    this.#sight = await settle(this.#used);
    for (const machine of this.#used.values()) await machine.takeOutages();
  }

  sh(node: NodeName, script: string) {
    return this.machines[node].console.run(script);
  }

  read(node: NodeName, path: string) {
    return this.machines[node].read(path);
  }

  async look(): Promise<Sight> {
    const blank = Object.entries(this.machines).map(([name, { address, hostKey }]) => [
      name,
      { address, hostKey, service: "absent" },
    ]);
    return { ...this.#sight, machines: { ...Object.fromEntries(blank), ...this.#sight.machines } };
  }

  async differences(node: NodeName) {
    return (await this.#used.get(node)?.differences()) ?? [];
  }

  async close() {
    await Promise.all([this.stack.clear(), ...[...this.#used.values()].map((machine) => machine.clear())]);
  }
}

/** How many of the lab's spare nodes a lane takes. */
export const LANE_SIZE = MACHINES.length;

/** A stack and machines on which one sequence after another is played. Lanes, counted from 0, can run side by side. */
export async function openLane(lab: Lab, lane: number): Promise<OpenGround> {
  const stack = await LabStack.create(lab, `lane${lane}`);
  const machines: Record<NodeName, LabMachine> = {};
  for (const [index, name] of MACHINES.entries())
    machines[name] = await new LabMachine(lab, `spare${lane * LANE_SIZE + index + 1}`).takeOver();

  return async (_start, config) => {
    const ground = new LabGround(stack, machines);
    await ground.configure(config);
    const { error } = await ground.run("up", { skipPreview: true });
    if (!error) return ground;
    await ground.close();
    throw new Error(error);
  };
}
