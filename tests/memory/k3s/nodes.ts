// Reading and changing Node objects.
import { isDeepStrictEqual } from "node:util";
import type { Condition, Datastore, NodeObject } from "./datastore";
import type { Network } from "./network";

/** What the API answers when it refuses. */
export class ApiError extends Error {
  constructor(reason: string, message: string) {
    super(`Error from server (${reason}): ${message}`);
  }
}

export function nodeNamed(datastore: Datastore, name: string): NodeObject {
  const node = datastore.objects.nodes[name];
  if (!node) throw new ApiError("NotFound", `nodes "${name}" not found`);
  return node;
}

export function isReady({ status }: NodeObject): boolean {
  return status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
}

export function touch(datastore: Datastore, { metadata }: NodeObject): void {
  metadata.resourceVersion = String(++datastore.revision);
}

export function setCondition(datastore: Datastore, node: NodeObject, condition: Condition): void {
  const { conditions } = node.status;
  const earlier = conditions.find(({ type }) => type === condition.type);
  const next = { ...earlier, ...condition };
  if (isDeepStrictEqual(earlier, next)) return;
  node.status.conditions = [...conditions.filter((other) => other !== earlier), next];
  touch(datastore, node);
}

function merge(target: Record<string, unknown>, patch: object): Record<string, unknown> {
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete target[key];
    else if (typeof value !== "object" || Array.isArray(value)) target[key] = value;
    else target[key] = merge((target[key] ?? {}) as Record<string, unknown>, value);
  }
  return target;
}

export function patchNode(network: Network, datastore: Datastore, name: string, patch: object): void {
  const node = nodeNamed(datastore, name);
  const expected = (patch as Partial<NodeObject>).metadata?.resourceVersion;
  if (expected && expected !== node.metadata.resourceVersion)
    throw new ApiError("Conflict", `Operation cannot be fulfilled on nodes "${name}": the object has been modified`);
  const wasCordoned = Boolean(node.spec.unschedulable);
  merge(node as unknown as Record<string, unknown>, patch);
  touch(datastore, node);
  if (Boolean(node.spec.unschedulable) !== wasCordoned) network.record(name, wasCordoned ? "uncordoned" : "cordoned");
}
