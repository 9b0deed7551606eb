import { vi } from "vitest";

/** Tries until `attempt` stops throwing, and returns its result. After `timeout` ms it throws the last error. */
export function eventually<T>(attempt: () => T | Promise<T>, { timeout = 180_000, interval = 500 } = {}): Promise<T> {
  return vi.waitFor(attempt, { timeout, interval });
}
