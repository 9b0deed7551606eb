// The ways to interrupt a run, and one run that is interrupted in one of them.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { type Background, eventually, type Lab, type Result } from "../lab/harness";
import { Processes } from "../lab/watch/processes";
import type { Stack } from "../lab/watch/stack";
import { openTap, type RoundTrip, type Tap } from "../lab/watch/tap";

interface Scene {
  lab: Lab;
  node: string;
  trip: RoundTrip;
  run: Background;
}

const FILLER = "/var/filler";
const OUTAGE_MS = 4000;

/** Each strikes, and may give what ends the fault once the run is over or has waited long enough. */
const FAULTS = {
  // Only the engine, as the kernel would when memory runs out: its plugins have to notice by themselves.
  kill: async ({ run }) => void process.kill(run.pid, "SIGKILL"),
  link: async ({ trip }) => trip.cutLink(),
  async power({ lab, node }) {
    await lab.stop(node);
    return () => lab.start(node);
  },
  async disk({ lab, node }) {
    await lab.exec(node, `[ "$(df --output=size / | tail -n 1)" -lt 1000000 ] && ! cat /dev/zero >${FILLER}`);
    return () => lab.exec(node, `rm ${FILLER}`);
  },
} satisfies Record<string, (scene: Scene) => Promise<(() => Promise<unknown>) | void>>;

export type Fault = keyof typeof FAULTS;
export const faults = Object.keys(FAULTS) as Fault[];

export interface Strike {
  fault: Fault;
  /** A number counts the run's round trips to all nodes, from 1. A pattern picks the first request that it matches. */
  step: number | RegExp;
  /** How long the node has been at that step. With 0 it never gets the request. */
  afterMs: number;
}

export interface Watched extends Result, Pick<Tap, "connections" | "roundTrips"> {
  /** Absent when the run ended before the step. */
  struck?: { node: string; request: string };
}

async function expectNothingLeft(stack: Stack, processes: Processes): Promise<void> {
  const left = async (): Promise<string[]> => [
    ...processes.commands().filter((command) => /(^|\/)ssh /.test(command)),
    ...(await readdir(stack.temporary)).filter((name) => name.startsWith("k3s-pulumi")),
  ];
  await eventually(async () => expect(await left(), "outlived the run").toEqual([]), { timeout: 15_000, interval: 50 });
}

/** Runs Pulumi through the tap, and checks that no ssh process or temporary file outlives it. */
export async function watchedRun(stack: Stack, args: string[], strike?: Strike): Promise<Watched> {
  const { lab } = stack;
  const processes = new Processes();
  let struck: Watched["struck"];
  let repaired: Promise<unknown> | undefined;
  let over = false;

  const hit = async (trip: RoundTrip, { fault, afterMs }: Strike): Promise<(() => Promise<unknown>) | void> => {
    const node = stack.nodeAt(trip.host);
    await sleep(afterMs);
    if (over) return;
    struck = { node, request: trip.request };
    return FAULTS[fault]({ lab, node, trip, run });
  };
  const tap = await openTap(join(stack.folder, "tap"), async (trip, count) => {
    if (!strike || repaired) return;
    if (strike.step instanceof RegExp ? !strike.step.test(trip.request) : count !== strike.step) return;
    const striking = hit(trip, strike);
    repaired = striking.then(async (repair) => {
      await Promise.race([run.finished, sleep(OUTAGE_MS)]);
      await repair?.();
    });
    if (strike.afterMs === 0) await striking;
  });
  const run = stack.start(args, { ...tap.env, ...processes.env });
  try {
    const result = await run.finished;
    over = true;
    await Promise.all([repaired, expectNothingLeft(stack, processes)]);
    return { ...result, connections: tap.connections, roundTrips: tap.roundTrips, struck };
  } finally {
    tap.close();
    processes.kill();
  }
}
