// A clock that jumps ahead whenever everything waits, so that a wait costs no real time.
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { vi } from "vitest";

interface Sleeper {
  timer: NodeJS.Timeout;
  reject: (error: Error) => void;
}

const realSleep = timers.setTimeout;
const sleepers = new Set<Sleeper>();
let isDriving = false;
let refusal: Error | undefined;

/** Runs after all pending promises, and moves the clock until one sleeper wakes. */
function drive(): void {
  const waiting = sleepers.size;
  while (waiting > 0 && sleepers.size === waiting) vi.advanceTimersToNextTimer();
  isDriving = sleepers.size > 0;
  if (isDriving) setImmediate(drive);
}

export function wait(milliseconds: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const wake = (): void => {
      sleepers.delete(sleeper);
      resolve();
    };
    const sleeper = { timer: setTimeout(wake, milliseconds), reject };
    sleepers.add(sleeper);
    if (!isDriving) setImmediate(drive);
    isDriving = true;
  });
}

/** For a command that takes time. */
export function pass(milliseconds: number): void {
  vi.advanceTimersByTime(milliseconds);
}

export function skip(milliseconds: number): void {
  vi.setSystemTime(Date.now() + milliseconds);
}

/** Makes every wait of the product, now and until this is called with nothing, throw the error. */
export function refuseWaits(error?: Error): void {
  refusal = error;
  if (!error) return;
  for (const { timer, reject } of sleepers) {
    clearTimeout(timer);
    reject(error);
  }
  sleepers.clear();
}

function replaceSleep(sleep: unknown): void {
  Object.assign(timers, { setTimeout: sleep });
  syncBuiltinESMExports();
}

export function startClock(now = Date.now()): void {
  refusal = undefined;
  vi.useFakeTimers({ now, toFake: ["Date", "setTimeout", "clearTimeout"] });
  replaceSleep((milliseconds: number) => (refusal ? Promise.reject(refusal) : wait(milliseconds)));
}

export function stopClock(): void {
  sleepers.clear();
  vi.useRealTimers();
  replaceSleep(realSleep);
}
