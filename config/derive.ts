import type { Output } from "@pulumi/pulumi";
import type { Later } from "./values";
import { isMap, isOutput } from "./values";

type Known<T> = T extends Output<infer V> ? V : T extends object ? { [K in keyof T]: Known<T[K]> } : T;

/** Text made from values of which some may come from other resources. It is plain text when none does. */
export function derive<T>(values: T, render: (known: Known<T>) => string): Later<string> {
  const attempt = (known: Map<unknown, unknown>): Later<string> => {
    const pending: Output<unknown>[] = [];
    const fill = (value: unknown): unknown => {
      if (isOutput(value)) return known.has(value) ? known.get(value) : pending.push(value);
      if (Array.isArray(value)) return value.map(fill);
      return isMap(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item)])) : value;
    };
    const filled = fill(values) as Known<T>;
    const [next] = pending;
    return next ? (next.apply((value) => attempt(known.set(next, value))) as Output<string>) : render(filled);
  };
  return attempt(new Map());
}
