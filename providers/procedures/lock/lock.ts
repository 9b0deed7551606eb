// Lets one run at a time take nodes out of service, whoever starts it. It is a Lease, so it outlives any one server.
import pLimit from "p-limit";
import { Failure, messageOf } from "../../common/report";
import { waitUntil } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import type { Lease } from "../../kubernetes/lease";
import { microTime, readLease, writeLease } from "../../kubernetes/lease";
import type { Machine } from "../../ssh/machine";
import { connect, connectApart } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import type { Holder } from "./holder";
import { BUSY_SECONDS, describeHolder, IDLE_SECONDS, isFree, thisProcess } from "./holder";

const RENEWAL_MS = 5000;

export class Locked extends Failure {}

/** Gives the server to ask. With none, the work goes on without the lock. */
export type Reach = () => Promise<Api | undefined>;

type Look = () => Promise<[Lease, string | undefined]>;

export class Lock {
  readonly #holder: Holder;
  readonly #servers: Target[];
  readonly #inOrder = pLimit(1);
  /** As we last wrote it. */
  #lease?: Lease;
  /** The Lease as another run has it, and for how many seconds we have seen it so. */
  #seen?: { version?: string; at: number; watched: number };
  readonly #notes: Record<string, string | undefined> = {};
  #users = 0;
  #isReleased = false;
  #timer?: NodeJS.Timeout;
  /** The server that last took a write on the shared connection. */
  #server?: Machine;
  /** Renewals have their own connection, since the shared one may be busy for minutes. */
  #renewer?: Machine;
  #failedRenewals = 0;

  constructor(
    job: string,
    servers: Target[],
    private readonly hasEnded = (): boolean => false,
  ) {
    this.#holder = thisProcess(job);
    this.#servers = servers.filter(({ paused }) => !paused);
  }

  /** Runs `work` under the lock, or throws `Locked`. Afterwards it is kept until `release` or the end of the process. */
  async hold<T>(reach: Reach, work: () => Promise<T>): Promise<T> {
    this.#users++;
    try {
      await this.#inOrder(() => this.#take(reach));
      return await work();
    } finally {
      if (--this.#users === 0) await this.#save();
    }
  }

  /** Gives the Lease once it could be taken, or throws `Locked`. It writes nothing. */
  async awaitFree(reach: () => Promise<Api>): Promise<Lease> {
    let last: Lease = { metadata: { annotations: {} }, spec: {} };
    await this.#poll(reach, async (_server, look) => {
      const [found, obstacle] = await look();
      last = found;
      return obstacle;
    });
    return last;
  }

  /** Leaves text on the Lease for a later run, or removes it. */
  async leaveNote(key: string, text: string | undefined): Promise<void> {
    this.#notes[key] = text;
    await this.#save();
  }

  async release(): Promise<void> {
    this.#isReleased = true;
    clearTimeout(this.#timer);
    await this.#save();
    this.#renewer?.connection.close();
  }

  #isOurs({ spec }: Lease): boolean {
    return spec.holderIdentity === this.#holder.identity;
  }

  async #write(server: Machine, step: string, over: Lease): Promise<boolean> {
    const now = microTime(Date.now());
    const all = Object.entries({ ...over.metadata.annotations, ...this.#notes, ...this.#holder.annotations });
    const annotations = Object.fromEntries(all.filter((entry): entry is [string, string] => entry[1] !== undefined));
    const held = {
      holderIdentity: this.#holder.identity,
      leaseDurationSeconds: this.#users > 0 ? BUSY_SECONDS : IDLE_SECONDS,
      acquireTime: this.#isOurs(over) ? over.spec.acquireTime : now,
      renewTime: now,
    };
    const spec = this.#isReleased ? {} : held;
    const written = await writeLease(server, step, { metadata: { ...over.metadata, annotations }, spec });
    this.#lease = written ?? this.#lease;
    return written !== undefined;
  }

  /** Writes again what we hold. A conflict may be with a write of our own whose answer has not come. */
  async #rewrite(server: Machine, step: string): Promise<boolean> {
    if (!this.#lease || !this.#isOurs(this.#lease)) return false;
    if (await this.#write(server, step, this.#lease)) return true;
    const found = await readLease(server);
    return this.#isOurs(found) && this.#write(server, step, found);
  }

  #isFresh(): boolean {
    const { leaseDurationSeconds, renewTime = "" } = this.#lease?.spec ?? {};
    return leaseDurationSeconds === BUSY_SECONDS && Date.now() - Date.parse(renewTime) < 2 * RENEWAL_MS;
  }

  /** A holder that renews gets us refused. One that does not is waited out, so a killed run needs no cleaning up. */
  #obstacleIn(found: Lease, isFirstLook: boolean): string | undefined {
    const [earlier, version, at] = [this.#seen, found.metadata.resourceVersion, Date.now()];
    const isUnchanged = earlier !== undefined && earlier.version === version;
    // A long gap between two looks may be an API that was down, when nobody could renew.
    const watched = isUnchanged ? earlier.watched + Math.min(at - earlier.at, RENEWAL_MS) / 1000 : 0;
    this.#seen = { version, at, watched };
    if (this.#isOurs(found) || isFree(found, watched)) return undefined;
    if (isUnchanged || isFirstLook) return `it lapses unless it is renewed by ${describeHolder(found)}`;
    throw new Locked(`The cluster is locked by ${describeHolder(found)}. Try again when that run has ended.`);
  }

  /** Polls through the errors of a server that restarts. `look` reads the Lease, and gives it with what is in the way. */
  async #poll(reach: Reach, obstacle: (server: Machine, look: Look) => Promise<string | undefined>): Promise<void> {
    let looks = 0;
    await waitUntil({ node: "cluster", what: "the lock", seconds: 2 * BUSY_SECONDS }, async () => {
      const api = await reach();
      if (!api) return undefined;
      // The last try may have lost the connection.
      const server = await connect(api.machine);
      this.#server = server;
      const look: Look = async () => {
        const found = await readLease(server);
        return [found, this.#obstacleIn(found, looks++ === 0)];
      };
      return obstacle(server, look).catch((error: Error) =>
        error instanceof Failure && !(error instanceof Locked) ? messageOf(error) : Promise.reject(error),
      );
    });
  }

  async #take(reach: Reach): Promise<void> {
    if (this.#isFresh()) return;
    const step = "taking the lock";
    await this.#poll(reach, async (server, look) => {
      if (await this.#rewrite(server, step)) return undefined;
      const [found, obstacle] = await look();
      return obstacle ?? ((await this.#write(server, step, found)) ? undefined : "another run has asked for it too");
    });
    if (this.#lease && !this.#timer) this.#renewLater();
  }

  /** What cannot be written now is written by the next renewal, or lapses. */
  async #save(): Promise<void> {
    if (!this.#lease || !this.#server) return;
    for (const server of [this.#server, ...this.#servers]) {
      const isAnswered = await connect(server)
        .then((machine) => this.#rewrite((this.#server = machine), "updating the lock"))
        .then(
          () => true,
          () => false,
        );
      if (isAnswered) return;
    }
  }

  #renewLater(): void {
    this.#timer = setTimeout(() => void this.#renew(), RENEWAL_MS).unref();
  }

  async #renew(): Promise<void> {
    const isOver = (): boolean => this.#isReleased || this.hasEnded();
    const server = this.#servers[this.#failedRenewals % this.#servers.length];
    try {
      if (server && !isOver()) await this.#rewrite((this.#renewer ??= await connectApart(server)), "renewing the lock");
    } catch {
      this.#renewer?.connection.close();
      this.#renewer = undefined;
      this.#failedRenewals++;
    }
    if (isOver()) this.#renewer?.connection.close();
    else this.#renewLater();
  }
}
