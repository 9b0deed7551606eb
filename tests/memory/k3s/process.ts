// One run of `k3s server` or `k3s agent`. Its life is a generator, which the clock drives.
import type { Host } from "../host/host";
import { agentRound, runAgent } from "./agent";
import { Flags, readFlags } from "./config";
import type { Datastore, Member } from "./datastore";
import { DEFAULT_DATA_DIRECTORY, remember, randomHex, unpack } from "./disk";
import { Exit, logLine } from "./log";
import type { Network } from "./network";
import { keepStateDbLive, runServer, serverRound } from "./server";

/** Yields how many milliseconds to wait, and ends only by throwing `Exit`. */
export type Life<Result = void> = Generator<number, Result>;

export interface Supervisor {
  log(text: string): void;
  notify(): void;
  exited(): void;
}

/** Long enough for two restarts that are not kept apart to overlap. */
const START_MS = 50;
export const ROUND_MS = 1000;

let turns = 0;

export class K3sProcess {
  readonly role: "server" | "agent";
  readonly version: string;
  readonly network: Network;
  flags = new Flags({});
  /** Whether it has told systemd that it is ready. */
  up = false;
  /** Of the cluster that it belongs to, once it knows. */
  identity?: string;
  settings: Record<string, string> = {};
  /** A server's, from the moment that it listens. */
  datastore?: Datastore;
  member?: Member;
  /** What a server was started with. It accepts no other until it restarts, even after a rotation. */
  token = "";
  /** The datastore that its Node is in. */
  registeredIn?: Datastore;
  /** When it goes on. Of two that are due together, the one with the lower turn is first. */
  due = { time: 0, turn: 0 };
  #timer?: NodeJS.Timeout;

  constructor(
    readonly host: Host,
    { role, version }: { role: "server" | "agent"; version: string },
    private readonly supervisor: Supervisor,
  ) {
    this.role = role;
    this.version = version;
    this.network = host.network;
    this.network.processes.add(this);
  }

  start(args: string[]): void {
    this.#sleep(this.#life(args), START_MS);
  }

  /** Only of one that is up, whose life is from then on the same round again and again. It rests until `goOn`. */
  copyTo(host: Host, supervisor: Supervisor): K3sProcess {
    const copy = new K3sProcess(host, this, supervisor);
    const { flags, up, identity, settings, token, due } = this;
    Object.assign(copy, { flags, up, identity, settings, token, due });
    copy.datastore = this.datastore && host.network.datastores.get(this.datastore.key);
    copy.registeredIn = this.registeredIn && host.network.datastores.get(this.registeredIn.key);
    const member = copy.datastore?.members.find(({ name }) => name === this.member?.name);
    copy.member = member ?? (this.member && { ...this.member });
    keepStateDbLive(copy);
    return copy;
  }

  goOn(): void {
    this.#sleep(this.#rounds(), this.due.time - Date.now());
  }

  get nodeName(): string {
    return (this.flags.one("node-name") ?? this.host.hostname).toLowerCase();
  }

  get address(): string {
    return this.flags.list("node-ip")[0] ?? this.host.address;
  }

  get dataDir(): string {
    return this.flags.one("data-dir") ?? DEFAULT_DATA_DIRECTORY;
  }

  get port(): number {
    return Number(this.flags.one("https-listen-port") ?? 6443);
  }

  get nodePassword(): string {
    return remember(this.host, "/etc/rancher/node/password", randomHex(32));
  }

  /** Whether this is a server whose API answers. */
  get isServing(): boolean {
    return this.up && this.datastore !== undefined && this.network.hasQuorum(this.datastore);
  }

  log(level: string, message: string): void {
    this.supervisor.log(logLine(level, message));
  }

  /** Tries until `obstacle` names none, and says why now and then. */
  *retry(waiting: string, obstacle: () => string | undefined): Life {
    for (let round = 0, reason; (reason = obstacle()) !== undefined; round++) {
      if (round % 5 === 1) this.log("info", `${waiting}: ${reason}`);
      yield round === 0 ? START_MS : ROUND_MS;
    }
  }

  reportUp(): void {
    this.up = true;
    this.log("info", this.role === "server" ? "k3s is up and running" : "k3s agent is up and running");
    this.network.record(this.nodeName, "up");
    this.supervisor.notify();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.network.processes.delete(this);
    if (this.datastore) this.host.kernel.ports.delete(this.port);
    if (!this.up) return;
    this.network.record(this.nodeName, "stopped");
    const datastore = this.datastore ?? this.registeredIn;
    if (datastore) this.network.countOutage(datastore);
  }

  *#life(args: string[]): Life {
    this.flags = readFlags(this.host, args);
    const { role, version, nodeName, address } = this;
    for (const name of this.flags.unknownTo(role)) {
      if (role === "agent") throw new Exit(`Error: flag provided but not defined: -${name}`);
      this.log("warning", `Unknown flag --${name} found in config.yaml, skipping`);
    }
    unpack(this.host, this.dataDir, version);
    this.log("info", `Starting k3s ${version}`);
    const launch = { address, nodeName, role, version, flags: this.flags.all };
    if ([...this.network.crashes].some((crashes) => crashes(launch))) throw new Exit("Error: k3s crashed at its start");
    yield* role === "server" ? runServer(this) : runAgent(this);
  }

  *#rounds(): Life {
    for (; ; yield ROUND_MS) (this.role === "server" ? serverRound : agentRound)(this);
  }

  #sleep(life: Life, milliseconds: number): void {
    this.due = { time: Date.now() + milliseconds, turn: ++turns };
    this.#timer = setTimeout(() => this.#resume(life), milliseconds);
  }

  #resume(life: Life): void {
    try {
      this.#sleep(life, life.next().value ?? ROUND_MS);
    } catch (error) {
      if (error instanceof Exit) this.log(error.level, error.message);
      else this.network.noteGap(error);
      this.end();
      this.supervisor.exited();
    }
  }
}
