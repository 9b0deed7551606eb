// The explorer's ground in memory.
import { microTime } from "../../providers/kubernetes/lease";
import { addressOf } from "../decisions/support";
import type { ExportedState, Run, Stack } from "../memory/engine";
import { newStack } from "../memory/engine";
import { operate } from "../memory/operator";
import { offerUpgrades } from "../memory/packages";
import { binaryOf } from "../memory/releases";
import type { MemoryMachine, Snapshot, World } from "../memory/world";
import { createWorld } from "../memory/world";
import type { Config, Ground, MachineSight, OpenGround, RunOptions, StateCommand } from "./ground";
import type { Command, Deed, Fault, Label, NodeName, Verb } from "./steps";

/** Long enough for a Node to become Ready, or not Ready. */
const SETTLE_SECONDS = 50;

function sightOf({ address, hostKey, service, runningRelease, runningFlags, datastore }: MemoryMachine): MachineSight {
  return {
    address,
    hostKey,
    service,
    running: runningRelease ? { release: runningRelease, flags: runningFlags } : undefined,
    data: datastore && { kind: datastore.kind, identity: datastore.identity, token: datastore.token },
  };
}

class MemoryGround implements Ground {
  readonly #exported: ExportedState[] = [];
  #endUpgrades?: () => void;

  constructor(
    private readonly world: World,
    private readonly stack: Stack,
    private readonly machines: Record<NodeName, MemoryMachine>,
  ) {}

  async configure(config: Config) {
    this.stack.config = structuredClone(config);
    for (const name of Object.keys(config.nodes)) this.stack.set(`nodes.${name}.host`, this.machines[name].address);
  }

  async run(verb: Verb, { fault, skipPreview, ...options }: RunOptions) {
    const { stack } = this;
    this.world.resetCounts();
    const preview = verb === "up" && !skipPreview ? await stack.preview(options) : undefined;
    return this.#watch(async () => (preview?.ok === false ? preview : stack[verb](options)), fault, preview?.log);
  }

  async operate(command: Command, names: string[], fault?: Fault) {
    const { world, stack } = this;
    world.resetCounts();
    this.#endUpgrades ??= offerUpgrades(
      Object.fromEntries(Object.keys(this.machines).map((name) => [name, ["libc6"]])),
    );
    const run = await this.#watch(() => operate(world, stack, [command, ...names, "--yes"].join(" ")), fault);
    // The upgrades stay on offer until a patch has finished, and then there are new ones.
    if (run.ok) this.#endUpgrades = void this.#endUpgrades();
    // Progress comes in brackets, and the outcomes at the end are in the past tense.
    const plan = run.log.split("\n").filter((line) => /^\w.*: (drain|restart|reboot|upgrade)\b/.test(line));
    return { ...run, preview: plan.join("\n") };
  }

  async #watch(work: () => Promise<Run>, fault?: Fault, preview?: string) {
    const { world } = this;
    const launches: Record<NodeName, string[]> = {};
    const stopWatching = world.crashK3s(({ nodeName, version }) => ((launches[nodeName] ??= []).push(version), false));
    const disarm = fault && this.#arm(fault);
    const { ok, error, log } = await work();
    const struck = disarm?.() ?? false;
    stopWatching();
    const { mostServersDown } = world;
    const disrupted = world.events.flatMap((event) => /^(\w+) (?:stopped|cordoned)$/.exec(event)?.[1] ?? []);
    for (const machine of world.machines) machine.powerOn();
    await world.wait(SETTLE_SECONDS);
    return { ok, error, log, struck, mostServersDown, preview, launches, disrupted };
  }

  /** As a live run on another machine holds it. */
  #holdLock(): () => boolean {
    let timer: NodeJS.Timeout;
    const renew = () => {
      const renewTime = microTime(Date.now());
      for (const { datastore } of this.world.clusters) {
        datastore.objects.locks["k3s-pulumi"] = {
          metadata: { name: "k3s-pulumi", resourceVersion: String(++datastore.revision) },
          spec: { holderIdentity: "ops@elsewhere 1", leaseDurationSeconds: 90, acquireTime: renewTime, renewTime },
        };
      }
      timer = setTimeout(renew, 5000);
    };
    renew();
    return () => {
      clearTimeout(timer);
      for (const { datastore } of this.world.clusters) delete datastore.objects.locks["k3s-pulumi"];
      return true;
    };
  }

  /** Gives the function that ends the fault, and tells whether it struck. */
  #arm({ how, node, step = "", skip, when }: Fault): () => boolean {
    if (how === "locked") return this.#holdLock();
    if (how === "crash") {
      let first: string | undefined;
      const end = this.world.crashK3s(({ nodeName, version, flags }) => {
        const launch = JSON.stringify([version, flags]);
        return nodeName === node && launch === (first ??= launch);
      });
      return () => (end(), first !== undefined);
    }
    let isArmed = true;
    const armed = this.world.inject({
      how,
      machine: node,
      skip,
      when,
      step: (at) => isArmed && at.step.includes(step),
    });
    return () => ((isArmed = false), armed.struck);
  }

  async resources() {
    return this.stack.state.filter(({ custom }) => custom).map(({ label }) => label);
  }

  async editState(command: StateCommand, label?: Label) {
    const { stack } = this;
    if (command === "unprotect") return stack.unprotect().ok;
    return (command === "taint" ? stack.taint(label) : stack.deleteFromState(label, { targetDependents: true })).ok;
  }

  /** The number in front stands for all that is encrypted. */
  async exportState() {
    return `${this.#exported.push(this.stack.exportState()) - 1} ${this.stack.stateInClear()}`;
  }

  async importState(state: string) {
    this.stack.importState(this.#exported[Number.parseInt(state)]);
  }

  async act(node: NodeName, deed: Deed) {
    const machine = this.machines[node];
    if (deed.what === "stop") machine.stopK3s();
    if (deed.what === "start") machine.startK3s();
    if (deed.what === "reboot") machine.reboot();
    if (deed.what === "wipe") machine.wipe({ keepHostKey: deed.keepsHostKey });
    if (deed.what === "renumber")
      this.world.renumber(
        machine.address,
        deed.to ?? machine.address.replace(/\d+$/, (last) => `${Number(last) + 30}`),
      );
    if (deed.what === "append") machine.write(deed.path, `${machine.read(deed.path)}# by hand\n`);
    if (deed.what === "overwrite") machine.write(deed.path, "# by hand\n");
    if (deed.what === "delete") machine.remove(deed.path);
    if (deed.what === "binary") {
      machine.stopK3s();
      machine.write("/usr/local/bin/k3s", binaryOf(deed.version), "755");
      if (machine.service !== "absent") machine.startK3s();
    }
    await this.world.wait(SETTLE_SECONDS);
  }

  async sh(node: NodeName, script: string) {
    return this.machines[node].sh(script);
  }

  async read(node: NodeName, path: string) {
    return this.machines[node].read(path);
  }

  async look() {
    const machines = Object.fromEntries(Object.entries(this.machines).map(([name, each]) => [name, sightOf(each)]));
    const cluster = this.world.clusters.find(({ hasQuorum }) => hasQuorum);
    const members = cluster?.datastore.kind === "etcd" ? cluster.members : undefined;
    return { machines, nodes: cluster?.nodes ?? [], members };
  }

  async differences(node: NodeName) {
    return this.machines[node].differences();
  }

  close() {
    this.#endUpgrades?.();
    return this.world.close();
  }
}

/** A first `up` is a large part of a sequence, and there are only a few starts. */
const deployed = new Map<string, { snapshot: Snapshot; state: ExportedState }>();

function groundIn(world: World, stack: Stack, names: NodeName[]): MemoryGround {
  const machines = Object.fromEntries(names.map((name) => [name, world.machine(addressOf(name))]));
  return new MemoryGround(world, stack, machines);
}

async function deploy(config: Config, names: NodeName[]) {
  const world = await createWorld();
  for (const name of names) world.add(addressOf(name));
  const stack = newStack(world, {});
  const ground = groundIn(world, stack, names);
  await ground.configure(config);
  const { error } = await ground.run("up", { skipPreview: true });
  if (error) throw new Error(error);
  return { snapshot: world.snapshot(), state: stack.exportState() };
}

export const inMemory: OpenGround = async (_start, config, names) => {
  const key = JSON.stringify([config, names]);
  if (!deployed.has(key)) deployed.set(key, await deploy(config, names));
  const { snapshot, state } = deployed.get(key);
  const world = await createWorld(snapshot);
  const stack = newStack(world, {});
  stack.importState(state);
  const ground = groundIn(world, stack, names);
  await ground.configure(config);
  return ground;
};
