// One machine as a test sees it: what is on it, and what a person can do to it.
import { COMMANDS } from "./commands";
import type { Link } from "./connection";
import type { Step } from "./faults";
import { Host } from "./host/host";
import type { Hardware } from "./host/image";
import { readFlags } from "./k3s/config";
import type { Datastore } from "./k3s/datastore";
import { DEFAULT_DATA_DIRECTORY, datastoreOnDisk } from "./k3s/disk";
import type { Network } from "./k3s/network";
import { versionOfBinary } from "./releases";
import { fromBytes, toBytes } from "./shell/command";
import type { Result } from "./shell/interpreter";
import { runScript } from "./shell/interpreter";

const UNITS = ["k3s.service", "k3s-agent.service"];

export class MemoryMachine {
  /** The model's own view, for what this class does not offer. `wipe` replaces it. */
  host!: Host;
  /** False makes SSH time out while the machine goes on running. */
  reachable = true;
  #asFound!: Map<string, string>;
  #launchesBefore = 0;

  /** Blank, or a copy of `original`. */
  constructor(
    /** `world.renumber` changes it. */
    public address: string,
    readonly hardware: Hardware,
    private readonly network: Network,
    private readonly link: Link,
    original?: MemoryMachine,
  ) {
    if (original) this.#copy(original);
    else this.#install();
  }

  get hostKey(): string {
    return this.host.hostKey;
  }

  /** The file's text; nothing when there is no such file. */
  read(path: string): string | undefined {
    const content = this.host.files.readIfThere(path);
    return content === undefined ? undefined : fromBytes(content);
  }

  exists(path: string): boolean {
    return this.host.files.lstat(path) !== undefined;
  }

  /** The mode is octal, as "600", and the owner a uid. */
  stat(path: string): { mode: string; owner: number } | undefined {
    const inode = this.host.files.stat(path);
    return inode && { mode: inode.mode.toString(8), owner: inode.owner };
  }

  get service(): "absent" | "stopped" | "starting" | "running" {
    const unit = this.#unit;
    if (!unit) return "absent";
    const { state } = this.host.systemd.unit(unit);
    return state === "active" ? "running" : state === "activating" ? "starting" : "stopped";
  }

  get installedRelease(): string | undefined {
    return versionOfBinary(this.host.files.readIfThere("/usr/local/bin/k3s") ?? "");
  }

  /** Nothing unless k3s is up. */
  get runningRelease(): string | undefined {
    const process = this.network.processOn(this.host);
    return process?.up ? process.version : undefined;
  }

  /** The flags that k3s was started with, each as a list. Nothing unless it is up. */
  get runningFlags(): Record<string, string[]> | undefined {
    const process = this.network.processOn(this.host);
    return process?.up ? process.flags.all : undefined;
  }

  /** The one on its disk: see `kind`, `identity`, `newestMinor` and `token`. */
  get datastore(): Datastore | undefined {
    return datastoreOnDisk(this.host, this.#dataDir, this.network);
  }

  /** The file names. */
  get snapshots(): string[] {
    return this.host.files.list(`${this.#dataDir}/server/db/snapshots`);
  }

  /** How often k3s has been started since `resetCounts`, by anyone, the first start included. */
  get starts(): number {
    return this.host.systemd.launches - this.#launchesBefore;
  }

  /** `starts`, without the first start on this disk. */
  get restarts(): number {
    return this.#launchesBefore === 0 ? Math.max(0, this.starts - 1) : this.starts;
  }

  get steps(): Step[] {
    return this.link.steps.filter(({ address }) => address === this.address);
  }

  get journal(): string {
    return UNITS.flatMap((unit) => this.host.systemd.unit(unit).journal.map(({ text }) => text)).join("\n");
  }

  /** How it differs from when it was added or `markAsFound` was called, as "added /etc/rancher". */
  differences(): string[] {
    const [before, now] = [this.#asFound, this.host.inventory()];
    return [...new Set([...before.keys(), ...now.keys()])].sort().flatMap((key) => {
      if (before.get(key) === now.get(key)) return [];
      return `${!before.has(key) ? "added" : now.has(key) ? "changed" : "removed"} ${key}`;
    });
  }

  markAsFound(): void {
    this.#asFound = this.host.inventory();
  }

  resetCounts(): void {
    this.#launchesBefore = this.host.systemd.launches;
  }

  /** Runs a script as root at the console, under `set -e`. It is no step, and no fault strikes it. */
  sh(script: string): Result {
    if (!this.host.isOn) throw new Error(`${this.address} is off.`);
    return runScript(this.host, script);
  }

  /** Creates the directories above it too. */
  write(path: string, text: string, mode?: string): void {
    this.host.files.put(path, toBytes(text), mode === undefined ? undefined : Number.parseInt(mode, 8));
  }

  /** Removes a file or a whole directory. */
  remove(path: string): void {
    this.host.files.remove(path);
  }

  stopK3s(): void {
    this.host.systemd.stop(this.#requiredUnit);
  }

  /** Does not wait; `world.wait` does. */
  startK3s(): void {
    this.host.systemd.start(this.#requiredUnit);
  }

  powerOff(): void {
    this.host.powerOff();
  }

  powerOn(): void {
    this.host.powerOn();
  }

  reboot(): void {
    this.powerOff();
    this.powerOn();
  }

  /** Puts a blank machine, with another host key unless that is kept, at the same address. */
  wipe({ keepHostKey = false } = {}): void {
    const { hostKey } = this;
    this.powerOff();
    this.#install();
    if (keepHostKey) this.host.hostKey = hostKey;
  }

  #copy(original: MemoryMachine): void {
    this.host = new Host(this.address, this.hardware, this.network, COMMANDS, original.host);
    this.reachable = original.reachable;
    this.#asFound = original.#asFound;
    this.#launchesBefore = original.#launchesBefore;
  }

  #install(): void {
    this.host = new Host(this.address, this.hardware, this.network, COMMANDS);
    this.#launchesBefore = 0;
    this.markAsFound();
  }

  get #unit(): string | undefined {
    const { systemd } = this.host;
    return UNITS.find((name) => systemd.fileOf(name) ?? systemd.unit(name).state !== "inactive");
  }

  get #requiredUnit(): string {
    const unit = this.#unit;
    if (!unit) throw new Error(`${this.address} has no k3s unit.`);
    return unit;
  }

  get #dataDir(): string {
    return readFlags(this.host).one("data-dir") ?? DEFAULT_DATA_DIRECTORY;
  }
}
