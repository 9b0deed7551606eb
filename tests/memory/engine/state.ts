// What Pulumi stores of a stack, and the order that follows from it.
import type { Marks, Secrets } from "./secrets";

/** Plain JSON. Secrets are unwrapped, as a dynamic provider gets them. */
export type Properties = Record<string, ReturnType<typeof JSON.parse>>;

/** A resource as the program registers it. */
export interface Goal {
  urn: string;
  type: string;
  /** The last part of the type and the name, such as `Install k3s-server1`. */
  label: string;
  custom: boolean;
  inputs: Properties;
  secrets: { inputs: Marks };
  additionalSecretOutputs: string[];
  /** The URNs of its parent, its provider and all that it depends on or is deleted with. */
  dependencies: string[];
  protect?: boolean;
  retainOnDelete?: boolean;
  deletedWith?: string;
}

/** Never changed once it is in a state, so states can share it. */
export interface Resource extends Goal {
  id?: string;
  outputs: Properties;
  secrets: Secrets;
  /** The next `up` that includes it replaces it. */
  tainted?: boolean;
  /** Replaced, and not deleted yet. */
  pendingDelete?: boolean;
  /** Why its last create or update failed with partial state. The next `up` updates it. */
  initErrors?: string[];
}

/** A whole label, or a pattern for labels. */
export type Selector = string | RegExp;

export function isSelected({ label }: Goal, selectors: Selector[] = []) {
  return selectors.some((selector) => (typeof selector === "string" ? selector === label : selector.test(label)));
}

const dependsOn = (later: Goal, earlier: Goal) => later.dependencies.includes(earlier.urn);

function closure(start: Resource[], all: Resource[], follows: (from: Resource, to: Resource) => boolean) {
  const found = new Set(start);
  for (const from of found) for (const to of all) if (follows(from, to)) found.add(to);
  return [...found];
}

export function withDependencies(start: Resource[], all: Resource[]) {
  return closure(start, all, dependsOn);
}

export function withDependents(start: Resource[], all: Resource[]) {
  return closure(start, all, (from, to) => dependsOn(to, from));
}

/** Groups that are deleted together. Pulumi peels them off from the dependencies' end, and then reverses them. */
export function deletionOrder(condemned: Resource[]) {
  const groups: Resource[][] = [];
  let left = condemned;
  while (left.length > 0) {
    const urns = new Set(left.map(({ urn }) => urn));
    const group = left.filter(({ dependencies }) => !dependencies.some((urn) => urns.has(urn)));
    if (group.length === 0) throw new Error(`The state has a cycle among ${left.map(({ label }) => label)}`);
    groups.unshift(group);
    left = left.filter((resource) => !group.includes(resource));
  }
  return groups;
}
