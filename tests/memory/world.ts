// Machines and clusters in memory, behind the product's connection. See docs/in-memory-cluster.md.
import { onTestFinished, TestRunner } from "vitest";
import { skip, startClock, stopClock, wait } from "./clock";
import { Cluster } from "./cluster";
import type { Link, RoundTrip } from "./connection";
import type { Fault, Step } from "./faults";
import type { Hardware } from "./host/image";
import type { Launch, Network } from "./k3s/network";
import { MemoryMachine } from "./machine";
import { attach, endProcess } from "./product";
import type { Releases } from "./releases";
import type { Command } from "./shell/command";
import { Site } from "./site";

export type { Cluster, NodeView } from "./cluster";
export type { Fault, Step } from "./faults";
export { Killed } from "./faults";
export type { MemoryMachine } from "./machine";

/** A world as it was at one moment. Any number of worlds can start from it. */
export interface Snapshot {
  readonly time: number;
  readonly site: Site;
}

let current: World | undefined;

export class World {
  /** Serves every version, at any mirror. */
  readonly releases: Releases;
  readonly #network: Network;
  readonly #machines: Map<string, MemoryMachine>;
  readonly #link: Link;
  readonly #detach: () => void;

  constructor(private readonly site: Site) {
    this.releases = site.releases;
    this.#network = site.network;
    this.#machines = site.machines;
    this.#link = site.link;
    this.#detach = attach(site.link);
    site.goOn();
  }

  /** For `createWorld`. Take it between two runs, when every k3s is either up or stopped. */
  snapshot(): Snapshot {
    return { time: Date.now(), site: this.site.copy() };
  }

  /** Adds a blank Debian machine. */
  add(address: string, hardware: Hardware = {}): MemoryMachine {
    const machine = new MemoryMachine(address, hardware, this.#network, this.#link);
    this.#machines.set(address, machine);
    return machine;
  }

  machine(address: string): MemoryMachine {
    const machine = this.#machines.get(address);
    if (!machine) throw new Error(`There is no machine at ${address}.`);
    return machine;
  }

  /** Gives a machine another address, with the same disk, name and host key. It reboots if it is on. */
  renumber(from: string, to: string): void {
    const machine = this.machine(from);
    if (this.#machines.has(to)) throw new Error(`There is a machine at ${to} already.`);
    const wasOn = machine.host.isOn;
    machine.powerOff();
    this.#machines.delete(from);
    this.#machines.set(to, machine);
    machine.address = machine.host.address = to;
    if (wasOn) machine.powerOn();
  }

  get machines(): MemoryMachine[] {
    return [...this.#machines.values()];
  }

  /** One for each datastore that some machine's disk holds. */
  get clusters(): Cluster[] {
    const datastores = new Set(this.machines.flatMap((machine) => machine.datastore ?? []));
    return [...datastores].map((datastore) => new Cluster(datastore, this.#network));
  }

  /** Throws unless there is exactly one. */
  get cluster(): Cluster {
    const [only, ...others] = this.clusters;
    if (!only || others.length > 0) throw new Error(`There are ${this.clusters.length} clusters.`);
    return only;
  }

  /** Every script and upload that the product has sent, in order. */
  get steps(): Step[] {
    return this.#link.steps;
  }

  /** Gives the links a round-trip time, from which on `roundTrips` are recorded. */
  delayLinks(milliseconds: number, slowerTo: Record<string, number> = {}): void {
    this.#link.latency = milliseconds;
    this.#link.slowerTo = slowerTo;
  }

  get roundTrips(): RoundTrip[] {
    return this.#link.roundTrips;
  }

  /** What happened to k3s, in order, such as "cp1 stopped", "cp1 up", "w1 cordoned" or "cp2 left etcd". */
  get events(): string[] {
    return this.#network.events;
  }

  /** The most servers of one cluster that were down together, not counting those that had left it. */
  get mostServersDown(): number {
    return this.#network.mostDown.server;
  }

  get mostAgentsDown(): number {
    return this.#network.mostDown.agent;
  }

  /** Starts the steps, events, restarts and outages again from nothing. */
  resetCounts(): void {
    this.#link.steps.length = 0;
    this.#link.roundTrips.length = 0;
    this.#network.resetCounts();
    for (const machine of this.machines) machine.resetCounts();
  }

  /** Arms a fault, which strikes once. `struck` tells afterwards whether its step came. */
  inject(fault: Fault): { readonly struck: boolean } {
    return this.#link.faults.arm(fault);
  }

  /** Makes k3s exit at every start that `when` picks. Gives the function that ends this. */
  crashK3s(when: (launch: Launch) => boolean): () => void {
    this.#network.crashes.add(when);
    return () => void this.#network.crashes.delete(when);
  }

  /** Puts a command on every machine, such as one for a gate to call. */
  define(name: string, command: Command): void {
    this.#network.commands.set(name, command);
  }

  /** Lets time pass on the fake clock. */
  wait(seconds: number): Promise<void> {
    return wait(seconds * 1000);
  }

  /** Sets the clock ahead with nothing happening meanwhile, as for certificates to age. */
  skipDays(days: number): void {
    skip(days * 86_400_000);
  }

  /** True from a `kill` until `endRun`. Meanwhile every step, login and wait of the product throws `Killed`. */
  get killed(): boolean {
    return this.#link.killed;
  }

  kill(): void {
    this.#link.kill();
  }

  /** Does what the exit of the provider's process does. Call it after each `up`, `refresh` or `destroy`. */
  async endRun(): Promise<void> {
    await endProcess();
    this.#link.revive();
    this.#network.assertNoGaps();
  }

  /** Gives back the real clock and login. Throws if a script asked for something that is not modelled. */
  async close(): Promise<void> {
    if (current !== this) return;
    current = undefined;
    await endProcess();
    this.#detach();
    stopClock();
    this.#network.assertNoGaps();
  }
}

/** There is one world at a time. It ends with the test, or when the next is created. */
export async function createWorld(snapshot?: Snapshot): Promise<World> {
  await current?.close();
  startClock(snapshot?.time);
  current = new World(snapshot?.site.copy() ?? new Site());
  if (TestRunner.getCurrentTest()) onTestFinished(() => current?.close());
  return current;
}
