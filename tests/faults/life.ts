// A cluster's life, from install to destroy, in which every job is interrupted and must heal.
import { rm } from "node:fs/promises";
import * as fc from "fast-check";
import { expect } from "vitest";
import { eachNode, expectRestored, snapshots } from "../journeys/support/cluster";
import { eventually, type Lab, type Snapshot } from "../lab/harness";
import { type Roles, Stack, UNATTENDED } from "../lab/watch/stack";
import { type Fault, faults, type Strike, type Watched, watchedRun } from "./faults";

export const jobs = ["install", "upgrade", "removal", "destroy"] as const;
export type Job = (typeof jobs)[number];

const SOON = { timeout: 30_000 };

/**
 * What a failure, or the manual's entry for it, may ask of the operator. They do nothing else, but bring a node back and
 * make room on its disk.
 */
const ADVICE = [
  { says: /pulumi cancel/, follow: (stack) => stack.succeed(["cancel", "--yes"]) },
  { says: /pulumi up --refresh/, follow: (stack) => stack.succeed(["refresh", ...UNATTENDED]) },
  { says: /let it finish/ },
  { says: /failed to load checkpoint: EOF/, follow: (stack) => rm(`${stack.stateFile}.attrs`) },
];

export interface Plan {
  /** Picks the node to remove. */
  leaver: number;
  /** The job that the operator gives up on after its first fault, to go straight to `destroy`. */
  abandoned?: Job;
  /** Each strike after the first hits the run that was to heal the one before. `at` is a share of the job's steps. */
  strikes: Record<Job, { fault: Fault; at: number; afterMs: number }[]>;
}

export function plans(seed: number, count: number): Promise<Plan[]> {
  const strike = fc.record({
    fault: fc.constantFrom(...faults),
    at: fc.nat(999).map((thousandths) => thousandths / 1000),
    afterMs: fc.constantFrom(0, 0, 2, 5, 10, 20, 50),
  });
  const some = fc.array(strike, { minLength: 2, maxLength: 4 });
  const strikes = fc.record({ install: some, upgrade: some, removal: some, destroy: some });
  const abandoned = fc.constantFrom(undefined, undefined, undefined, "install", "install", "upgrade", "removal");
  return fc.sample(fc.noBias(fc.record({ leaver: fc.nat(99), strikes, abandoned })), { seed, numRuns: count });
}

export interface Interruption {
  job: Job;
  fault: Fault;
  byDestroy?: true;
}

export class Life {
  /** Those that were seen to heal. */
  readonly healed: Interruption[] = [];
  readonly #steps: Partial<Record<Job, number>> = {};
  #roles: Roles = {};

  private constructor(
    readonly stack: Stack,
    private readonly roles: Roles,
    private readonly before: Record<string, Snapshot>,
  ) {}

  static async on(lab: Lab, name: string, roles: Roles): Promise<Life> {
    const [stack, before] = await Promise.all([Stack.create(lab, name, roles), snapshots(lab, Object.keys(roles))]);
    // An inline key is the one that has to be written to a temporary file.
    const privateKey = (await lab.run("cat", String(stack.config.ssh.privateKeyFile))).stdout;
    await stack.configure((config) =>
      Object.assign(config, { ssh: { user: config.ssh.user, privateKey }, datastore: { allowEvenServers: true } }),
    );
    return new Life(stack, roles, before);
  }

  /** Does a job with no fault, which also tells how many steps it has. */
  async undisturbed(job: Job): Promise<Watched> {
    const run = await watchedRun(this.stack, await this.#prepare(job, 0));
    expect(run.code, run.output).toBe(0);
    this.#steps[job] = run.roundTrips.length;
    if (job === "destroy") await expectRestored(this.stack.lab, this.before);
    return run;
  }

  async disturbed(job: Job, { leaver, strikes }: Plan, story: string[] = []): Promise<void> {
    const command = await this.#prepare(job, leaver);
    const suffered: Interruption[] = [];
    let stepsLeft = this.#steps[job] ?? NaN;
    try {
      let done = false;
      for (const { fault, at, afterMs } of strikes[job]) {
        const strike = { fault, afterMs, step: 1 + Math.floor(at * stepsLeft) };
        const run = await this.#attempt(command, story, strike);
        if (run.struck) suffered.push({ job, fault });
        if ((done = run.code === 0)) break;
        // The next run looks again at what is done already, but has less to change.
        stepsLeft -= strike.step / 2;
      }
      if (!done) expect((await this.#attempt(command, story)).code, "the status of the healing run").toBe(0);
      await this.#expectOutcome(job);
    } catch (error) {
      throw new Error(`${this.stack.name}, ${job}:\n${story.join("\n")}`, { cause: error });
    }
    this.healed.push(...suffered);
  }

  /** Interrupts a job once and leaves it so. It counts as healed once a `destroy` has restored the nodes. */
  async abandon(job: Job, plan: Plan): Promise<void> {
    const [{ fault, at, afterMs }] = plan.strikes[job];
    const story: string[] = [];
    const strike = { fault, afterMs, step: 1 + Math.floor(at * this.#steps[job]) };
    const { struck } = await this.#attempt(await this.#prepare(job, plan.leaver), story, strike);
    await this.disturbed("destroy", plan, story);
    if (struck) this.healed.push({ job, fault, byDestroy: true });
  }

  /** One run. If it fails before any fault, its advice is followed and it runs again. */
  async #attempt(command: string[], story: string[], strike?: Strike): Promise<Watched> {
    const once = async (): Promise<Watched> => {
      const run = await watchedRun(this.stack, command, strike);
      const fault =
        run.struck && JSON.stringify({ ...strike, ...run.struck, request: run.struck.request.slice(0, 600) });
      story.push(`--- pulumi ${command[0]}, with ${fault ?? "no fault"}:\n${run.output.slice(-2500)}`);
      // Every fault ends within seconds, so a wait that runs out has missed that.
      if (run.output.includes("gave up waiting")) throw new Error("A run waited in vain.");
      return run;
    };
    const followed = new Set();
    for (;;) {
      const run = await once();
      if (run.code === 0 || run.struck) return run;
      const advice = ADVICE.find(({ says }) => says.test(run.output));
      if (!advice) throw new Error("A run failed by itself, and gave no advice.");
      if (followed.has(advice)) throw new Error("A run failed again after its advice was followed.");
      followed.add(advice);
      await advice.follow?.(this.stack);
    }
  }

  async #prepare(job: Job, leaver: number): Promise<string[]> {
    if (job === "destroy") return ["destroy", ...UNATTENDED];
    const all = Object.entries(this.roles);
    const servers = all.filter(([, role]) => role === "server");
    const dispensable = all.filter(([, role]) => role === "agent" || servers.length > 1);
    const leaving = job === "removal" ? dispensable[leaver % dispensable.length] : undefined;
    this.#roles = Object.fromEntries(all.filter((node) => node !== leaving));
    await this.stack.list(this.#roles);
    const { olderPatch, current } = this.stack.lab.versions;
    await this.stack.configure((config) => (config.version = job === "install" ? olderPatch : current));
    return ["up", ...UNATTENDED];
  }

  async #expectOutcome(job: Job): Promise<void> {
    const { lab, config } = this.stack;
    if (job === "destroy") return expectRestored(lab, this.before);
    const listed = Object.keys(this.#roles).sort();
    const gone = Object.keys(this.roles).filter((node) => !listed.includes(node));
    await expectRestored(lab, this.before, gone);

    // A node that has just had its power back may still be starting.
    await eachNode(listed, (node) => eventually(() => lab.exec(node, "systemctl is-active k3s k3s-agent"), SOON));

    // Asking every server shows that they are all in the one cluster.
    const expected = listed.map((name) => ({ name, version: config.version, cordoned: false }));
    for (const server of listed.filter((node) => this.#roles[node] === "server")) {
      const ask = () => lab.exec(server, "HOME=/proc/none k3s kubectl get nodes -o json");
      const found = JSON.parse(await eventually(ask, SOON)).items.map(({ metadata, spec, status }) => ({
        name: metadata.name,
        version: status.nodeInfo.kubeletVersion,
        cordoned: Boolean(spec?.unschedulable),
      }));
      expect(found.sort((a, b) => a.name.localeCompare(b.name))).toEqual(expected);
    }
    await this.stack.succeed(["refresh", ...UNATTENDED, "--expect-no-changes", "--diff", "--clear-pending-creates"]);
  }
}
