// The jobs that are timed, in the order in which they follow one another.
import { expect } from "vitest";
import { watchedRun } from "../faults/faults";
import { eachNode, invocation } from "../journeys/support/cluster";
import { type Stack, UNATTENDED } from "../lab/watch/stack";
import { type Cost, measure, typical } from "./measure";

export const jobs = ["install", "re-run", "drift check", "reset"] as const;
export type Job = (typeof jobs)[number];
export type ByJob<T> = Record<Job, T>;

export const COMMANDS: ByJob<string[]> = {
  install: ["up", ...UNATTENDED],
  "re-run": ["up", ...UNATTENDED, "--expect-no-changes"],
  "drift check": ["refresh", ...UNATTENDED, "--expect-no-changes"],
  reset: ["destroy", ...UNATTENDED],
};

export async function eachJob<T>(work: (job: Job) => Promise<T> | T): Promise<ByJob<T>> {
  const results: Partial<ByJob<T>> = {};
  for (const job of jobs) results[job] = await work(job);
  return results as ByJob<T>;
}

export function timeJob(stack: Stack, job: Job): Promise<Cost> {
  return measure((marks) => stack.start(COMMANDS[job], marks));
}

/** Of `true`, on every node of a deployed stack. */
export function timeExec({ lab, folder, name }: Stack): Promise<Cost> {
  const exec = ["dist/cli/main.js", "exec", "--stack", name, "--", "true"];
  return measure((env) => lab.spawn("node", ...exec, { cwd: folder, env }));
}

const setVersion = (stack: Stack, version: string) => stack.configure((config) => (config.version = version));

/** The four jobs, with `exec` and a patch upgrade before the reset. */
export async function timeLife(stack: Stack): Promise<Record<string, Cost>> {
  const costs: Record<string, Cost> = {};
  await setVersion(stack, stack.lab.versions.olderPatch);
  for (const job of ["install", "re-run", "drift check"] as const) costs[job] = await timeJob(stack, job);
  costs.exec = await timeExec(stack);
  await setVersion(stack, stack.lab.versions.current);
  costs.upgrade = await timeJob(stack, "install");
  console.log(`State: ${Math.round((await stack.stateBytes()) / 1000)} kB`);
  costs.reset = await timeJob(stack, "reset");
  return costs;
}

export function medians<T extends Record<string, Cost>>(cycles: T[]): T {
  return Object.fromEntries(Object.keys(cycles[0]).map((job) => [job, typical(cycles.map((each) => each[job]))])) as T;
}

/** Counted in a cycle of its own, as the tap costs time. It also warms the caches for the timed ones. */
export function countCycle(stack: Stack): Promise<ByJob<Record<string, number>>> {
  const starts = () => eachNode(Object.keys(stack.config.nodes), (node) => invocation(stack.lab, node));
  return eachJob(async (job) => {
    const before = job === "re-run" && (await starts());
    const { code, output, connections, roundTrips } = await watchedRun(stack, COMMANDS[job]);
    expect(code, output).toBe(0);
    if (before) expect(await starts(), "k3s must not restart").toEqual(before);
    const kilobytes = Math.round((await stack.stateBytes()) / 1000);
    return { connections: connections.length, "round trips": roundTrips.length, "state kB": kilobytes };
  });
}
