// The commands that only read or edit the state, and call no provider.
import { inClear } from "./secrets";
import type { Resource, Selector } from "./state";
import { isSelected, withDependents } from "./state";

export interface DeleteFlags {
  targetDependents?: boolean;
  /** Also what is protected. */
  force?: boolean;
}

function selected(state: Resource[], selector: Selector) {
  const found = state.filter((resource) => isSelected(resource, [selector]) && !resource.pendingDelete);
  if (found.length === 0) throw new Error(`No such resource ${selector} exists in the current state`);
  return found;
}

export function tainted(state: Resource[], selector: Selector): Resource[] {
  const chosen = selected(state, selector);
  return state.map((resource) => (chosen.includes(resource) ? { ...resource, tainted: true } : resource));
}

export function without(state: Resource[], selector: Selector, { targetDependents, force }: DeleteFlags): Resource[] {
  const chosen = selected(state, selector);
  const gone = withDependents(chosen, state);
  if (gone.length > chosen.length && !targetDependents)
    throw new Error(`${selector} can't be safely deleted because other resources depend on it`);
  const guarded = force ? undefined : gone.find(({ protect }) => protect);
  if (guarded) throw new Error(`${guarded.urn} can't be safely deleted because it is protected`);
  return state.filter((resource) => !gone.includes(resource));
}

export function renamed(state: Resource[], stack: string): Resource[] {
  const inStack = (urn: string) => urn.replace(/^urn:pulumi:[^:]*/, `urn:pulumi:${stack}`);
  return state.map((resource) => ({
    ...resource,
    urn: inStack(resource.urn),
    dependencies: resource.dependencies.map(inStack),
    deletedWith: resource.deletedWith && inStack(resource.deletedWith),
  }));
}

/** As the checkpoint file has it, with "[secret]" for each ciphertext. */
export function readable({ urn, id, inputs, outputs, secrets, initErrors }: Resource) {
  return { urn, id, inputs: inClear(inputs, secrets.inputs), outputs: inClear(outputs, secrets.outputs), initErrors };
}
