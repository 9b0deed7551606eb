// Inputs whose names start with `__` are context, such as the servers to ask. They cause no update and are not stored.
import type { Bag } from "./lifecycle";

/** Pulumi does not tell a dynamic provider which resource a call is about, so this input does. It alone is stored. */
export const RESOURCE_KEY = "__resource";

export const isContext = (key: string): boolean => key.startsWith("__");

// `check` comes before every create and update in the same process, so context can wait here instead of in state.
const waiting = new Map<unknown, Bag>();

export function keepContext(news: Bag): void {
  if (!(RESOURCE_KEY in news)) return;
  waiting.set(news[RESOURCE_KEY], Object.fromEntries(Object.entries(news).filter(([key]) => isContext(key))));
}

export function withContext(news: Bag): Bag {
  return { ...waiting.get(news[RESOURCE_KEY]), ...news };
}
