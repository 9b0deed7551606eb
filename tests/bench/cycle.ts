// The four jobs that are compared, in the order in which they follow one another.
import { expect } from "vitest";
import { watchedRun } from "../faults/faults";
import { eachNode, invocation } from "../journeys/support/cluster";
import { type Stack, UNATTENDED } from "../lab/watch/stack";
import { type Cost, measure, typical } from "./measure";

export const jobs = ["install", "re-run", "drift check", "reset"] as const;
export type Job = (typeof jobs)[number];
export type ByJob<T> = Record<Job, T>;

const COMMANDS: ByJob<string[]> = {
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

export function timeJob(stack: Stack, job: Job, env?: NodeJS.ProcessEnv): Promise<Cost> {
  return measure((marks) => stack.start(COMMANDS[job], { ...env, ...marks }));
}

export function medians(cycles: ByJob<Cost>[]): Promise<ByJob<Cost>> {
  return eachJob((job) => typical(cycles.map((cycle) => cycle[job])));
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
