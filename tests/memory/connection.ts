// The product's connections to the machines, and the faults that strike them.
import { readFileSync } from "node:fs";
import { refuseWaits, wait } from "./clock";
import type { Fault, Step } from "./faults";
import { Faults, Killed } from "./faults";
import type { Host } from "./host/host";
import type { MemoryMachine } from "./machine";
import type { Connection, Login } from "./product";
import { hostKeyChanged, linkLost, noAnswer } from "./product";
import type { Releases } from "./releases";
import { CommandError } from "./shell/command";
import type { Result } from "./shell/interpreter";
import { runScript } from "./shell/interpreter";

/** Does a step's work. It calls `onCommand` before each of its commands. */
type Work = (host: Host, onCommand?: () => void) => Result;

const INJECTED: Result = { status: 1, stdout: "", stderr: "Input/output error" };

class Interrupted extends Error {}

/** What is sent to a machine between two of its answers. A login is the first. */
export interface RoundTrip {
  node: string;
  steps: string[];
}

/** Everything between the product's process and the machines. */
export class Link {
  readonly steps: Step[] = [];
  readonly faults = new Faults();
  killed = false;
  /** In milliseconds. Without any, every answer comes at once, and there are no round trips to count. */
  latency = 0;
  /** By node, in place of `latency`. */
  slowerTo: Record<string, number> = {};
  readonly roundTrips: RoundTrip[] = [];

  constructor(
    private readonly machines: Map<string, MemoryMachine>,
    readonly releases: Releases,
  ) {}

  async logIn(name: string, login: Login): Promise<Connection> {
    if (this.killed) throw new Killed();
    const machine = this.machines.get(login.host);
    if (!machine?.host.isOn || !machine.reachable) throw noAnswer(name, login);
    if (login.hostKey && login.hostKey !== machine.hostKey) throw hostKeyChanged(name, login, machine.hostKey);
    if (this.latency > 0) await this.travel({ node: name, steps: ["logging in"] });
    return new MemoryConnection(name, machine, this);
  }

  travel(trip: RoundTrip): Promise<void> {
    this.roundTrips.push(trip);
    return wait(this.slowerTo[trip.node] ?? this.latency);
  }

  kill(): void {
    this.killed = true;
    refuseWaits(new Killed());
  }

  revive(): void {
    this.killed = false;
    refuseWaits();
  }
}

class MemoryConnection implements Connection {
  readonly hostKey: string;
  readonly arrivedAt: string;
  readonly #bootId: string;
  #closed = false;
  #underWay?: { steps: string[]; arrived: Promise<void> };

  constructor(
    private readonly name: string,
    private readonly machine: MemoryMachine,
    private readonly link: Link,
  ) {
    this.hostKey = machine.hostKey;
    this.arrivedAt = machine.address;
    this.#bootId = machine.host.kernel.bootId;
  }

  get isOpen(): boolean {
    const { host, reachable } = this.machine;
    this.#closed ||= !reachable || !host.isOn || host.kernel.bootId !== this.#bootId;
    return !this.#closed;
  }

  run(step: string, script: { toString(): string }): Promise<Result> {
    const text = script.toString();
    return this.#send(step, text, (host, onCommand) => runScript(host, text, onCommand));
  }

  async upload(step: string, source: string, path: string): Promise<Result> {
    // The file follows once the shell has said that it is ready for it.
    if (this.link.latency > 0) await this.#travel(step);
    return this.#send(step, "", (host, onCommand) => {
      const content = this.link.releases.get(source) ?? readFileSync(source, "latin1");
      try {
        const write = host.files.openForWriting(path, 0o644);
        const half = Math.floor(content.length / 2);
        for (const piece of [content.slice(0, half), content.slice(half)]) {
          onCommand?.();
          write(piece);
        }
        return { status: 0, stdout: "", stderr: "" };
      } catch (error) {
        if (error instanceof CommandError) return { status: 1, stdout: "", stderr: error.message };
        throw error;
      }
    });
  }

  close(): void {
    this.#closed = true;
  }

  async #send(name: string, script: string, work: Work): Promise<Result> {
    // As over SSH, nothing happens on the machine before the caller has gone on.
    await (this.link.latency > 0 ? this.#travel(name) : Promise.resolve());
    this.#requireOpen(name);
    const step = { address: this.machine.address, node: this.name, step: name, script };
    this.link.steps.push(step);
    const fault = this.link.faults.take(step);
    let result: Result;
    try {
      result = fault ? this.#withFault(fault, step, work) : work(this.machine.host);
    } catch (error) {
      this.machine.host.network.noteGap(error);
      throw error;
    }
    this.#requireOpen(name);
    return result;
  }

  #travel(step: string): Promise<void> {
    if (!this.#underWay) {
      const steps: string[] = [];
      const arrived = this.link.travel({ node: this.name, steps }).finally(() => (this.#underWay = undefined));
      this.#underWay = { steps, arrived };
    }
    this.#underWay.steps.push(step);
    return this.#underWay.arrived;
  }

  #requireOpen(step: string): void {
    if (this.link.killed) throw new Killed();
    if (!this.isOpen) throw linkLost(this.name, step);
  }

  #withFault({ how, when = "before" }: Fault, step: Step, work: Work): Result {
    let left = when === "before" ? 0 : when === "after" ? Infinity : when;
    const strike = (): void => {
      if (typeof how === "function") return how(step);
      if (how === "lost-link") this.close();
      if (how === "power-cut") this.machine.powerOff();
      if (how === "kill") this.link.kill();
      throw new Interrupted();
    };
    try {
      const result = work(this.machine.host, () => (left-- === 0 ? strike() : undefined));
      if (left >= 0) strike();
      return result;
    } catch (error) {
      if (error instanceof Interrupted) return INJECTED;
      throw error;
    }
  }
}
