import type { Background } from "../lab/harness";
import { orThrow } from "../lab/harness/process";
import { Processes } from "../lab/watch/processes";

export interface Cost {
  seconds: number;
  megabytes: number;
}

/** The time and peak memory of a whole command, which must succeed. */
export async function measure(start: (env: NodeJS.ProcessEnv) => Background): Promise<Cost> {
  const processes = new Processes();
  const began = performance.now();
  const ended = orThrow("the measured command", start(processes.env).finished).then(() => performance.now());
  const [end, megabytes] = await Promise.all([ended, processes.peakMemory(ended)]);
  return { seconds: (end - began) / 1000, megabytes };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function typical(costs: Cost[]): Cost {
  return { seconds: median(costs.map((cost) => cost.seconds)), megabytes: median(costs.map((cost) => cost.megabytes)) };
}

export async function repeat<T>(runs: number, work: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < runs) results.push(await work());
  return results;
}

export function shown({ seconds, megabytes }: Cost): Record<string, number> {
  return { seconds: Number(seconds.toFixed(2)), MB: Math.round(megabytes) };
}
