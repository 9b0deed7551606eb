// Order without a dependency in the state. `destroy --target-dependents` deletes whatever depends on its target, so a
// dependency on another node's resource would let one node take the cluster with it.
import * as pulumi from "@pulumi/pulumi";
import { isMap } from "../config/values";
import { forgetResources, hasSucceeded } from "../providers/pulumi/sdk-internals";

/**
 * For `dependsOn`. It waits for the resources, and gives only those that failed or were left out, so that Pulumi still
 * skips or refuses what comes after them.
 */
export async function onceDone(resources: pulumi.Resource[]): Promise<pulumi.Resource[]> {
  const succeeded = await Promise.all(resources.map(hasSucceeded));
  return pulumi.runtime.isDryRun() ? [] : resources.filter((_, index) => !succeeded[index]);
}

/** Replaces each Output and promise in plain data. */
export function mapPending(value: unknown, change: (pending: unknown) => unknown): unknown {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return change(value);
  if (Array.isArray(value)) return value.map((item) => mapPending(item, change));
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapPending(item, change)]));
}

/** Whether any part of it is an Output or a promise, as a secret is. */
export function hasPending(value: unknown): boolean {
  const pending: unknown[] = [];
  mapPending(value, (item) => pending.push(item));
  return pending.length > 0;
}

/** `onceDone` for inputs: each Output in the value is waited for, and is a dependency only if its resource failed. */
export function valuesOnly<T>(value: T): T {
  return mapPending(value, (pending) => {
    const copy = pulumi.output(pending as Promise<object>).apply((known) => known);
    return forgetResources(copy, pulumi.runtime.isDryRun());
  }) as T;
}
