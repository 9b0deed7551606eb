import { setTimeout as sleep } from "node:timers/promises";
import { Failure, withHeartbeat } from "./report";

export interface Wait {
  node: string;
  /** Completes "waiting for …". */
  what: string;
  seconds: number;
  /** Asking starts no k3s process, and so can be done more often for as long as a start usually takes. */
  isCheap?: boolean;
  /** More for the error message, such as journal lines and what to do. */
  explain?: () => Promise<string> | string;
}

export class TimedOut extends Failure {}

/** Polls until `obstacle` names none. It may throw to give up early. */
export async function waitUntil(wait: Wait, obstacle: () => Promise<string | undefined>): Promise<void> {
  const started = Date.now();
  let last: string | undefined;
  const poll = async (): Promise<void> => {
    while ((last = await obstacle()) !== undefined) {
      const waited = Date.now() - started;
      if (waited > wait.seconds * 1000) {
        const headline = `${wait.node}: gave up waiting for ${wait.what} after ${wait.seconds} s: ${last}`;
        throw new TimedOut([headline, await wait.explain?.()].filter(Boolean).join("\n"));
      }
      // Quick at first, for what is nearly done, and gentle on a node that is busy starting.
      await sleep(Math.min(wait.isCheap && waited < 60_000 ? 500 : 2000, 25 + waited / 5));
    }
  };
  await withHeartbeat(wait.node, () => `waiting for ${wait.what}${last ? `: ${last.split("\n")[0]}` : ""}`, poll());
}

/** Looks until what it sees is good enough or the time is up, and gives what it saw last. */
export async function pollFor<T>(seconds: number, look: () => Promise<T>, isDone: (seen: T) => boolean): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const seen = await look();
    if (isDone(seen) || Date.now() >= deadline) return seen;
    await sleep(500);
  }
}
