// Counts a node's steps by name, in memory and in the lab alike. How often a wait polls depends on the clock, so all
// of its rounds are one visit.
import { AsyncLocalStorage } from "node:async_hooks";

export class Visits {
  #seenInWait = new AsyncLocalStorage();
  #counts = new Map();

  /** Wraps the product's `waitUntil`. */
  watch(waitUntil) {
    return (...args) => this.#seenInWait.run(this.#seenInWait.getStore() ?? new Map(), waitUntil, ...args);
  }

  /** Call it for every step. Gives how many visits to that step came before this one. */
  count(node, step) {
    const key = `${node} ${step}`;
    const seen = this.#seenInWait.getStore() ?? new Map();
    if (!seen.has(key)) {
      seen.set(key, this.#counts.get(key) ?? 0);
      this.#counts.set(key, seen.get(key) + 1);
    }
    return seen.get(key);
  }

  reset() {
    this.#counts.clear();
  }
}
