// What all resources on one machine share: the connection, pausing, lost machines, and ownership in the ledger.
import type * as z from "zod";
import { adoptedMemo } from "./adoption/memo";
import type { Item } from "./ledger/kind";
import { ledgerOf } from "./ledger/ledger";
import { differences, reconcile, release } from "./ledger/reconcile";
import type { Bag, Definition, Provider } from "./lifecycle";
import { defineProvider } from "./lifecycle";

import type { Machine } from "./remote/machine";
import { connect, connectIfThere } from "./remote/pool";
import type { Target } from "./remote/target";
import { isBeingDeployed, isLost } from "./removals";
import { Failure, note, progress } from "./report";

export interface OnNode {
  node: Target;
}

/** The name under which one part of a node's resources holds ledger entries. */
export function ownerOf({ cluster, name }: Pick<Target, "cluster" | "name">, ...part: string[]): string {
  return [cluster, name, ...part].join("/");
}

export interface NodeDefinition<Inputs, Results> extends Pick<
  Definition<Inputs, Results>,
  "inputs" | "check" | "outdated"
> {
  /** Every field must be optional, because a node can be paused from the start. */
  results?: z.ZodType<Results>;
  apply(machine: Machine, inputs: Inputs, previous?: Inputs & Results): Promise<Results>;
  inspect(machine: Machine, state: Inputs & Results): Promise<string[]>;
  remove(machine: Machine, state: Inputs & Results): Promise<void>;
  /** Inputs that stay as they were while the node is paused, so that it catches up from there. Never secret ones. */
  keptWhilePaused?: string[];
  /** The machine with the host key to expect, when that is not simply `inputs.node`. */
  locate?(inputs: Inputs, previous?: Inputs & Results): Target;
}

const isPaused = (bag: Bag): boolean => (bag.node as Partial<Target> | undefined)?.paused === true;

/** Pulumi's `protect` cannot cover an adoption that stopped halfway, so the machine's own ledger has a say. */
async function requireConsent(machine: Machine, node: Target): Promise<void> {
  if (isBeingDeployed(node) || (adoptedMemo.read(await ledgerOf(machine))?.mayDestroy ?? true)) return;
  throw new Failure(
    `${node.name}: its k3s was adopted. To destroy it with all its data, deploy k3s:removal.destroyAdopted first. ` +
      "To leave it running, run `pulumi stack rm --force`.",
  );
}

export function nodeProvider<Inputs extends OnNode, Results = object>(on: NodeDefinition<Inputs, Results>): Provider {
  const locate = (inputs: Inputs, previous?: Inputs & Results): Target => on.locate?.(inputs, previous) ?? inputs.node;
  return defineProvider<Inputs, Results>({
    ...on,

    check(olds, news) {
      if (!isPaused(news) || !olds.node) return on.check?.(olds, news) ?? {};
      return { inputs: { ...news, ...Object.fromEntries((on.keptWhilePaused ?? []).map((key) => [key, olds[key]])) } };
    },

    dormant: (state, news) => isPaused(state) && isPaused(news),

    async apply(inputs, previous) {
      if (inputs.node.paused) return (on.results?.parse(previous ?? {}) ?? {}) as Results;
      return on.apply(await connect(locate(inputs, previous)), inputs, previous);
    },

    async inspect(state) {
      return state.node.paused || isLost(state.node) ? [] : on.inspect(await connect(locate(state, state)), state);
    },

    async remove(state) {
      const node = locate(state, state);
      const machine = await (isLost(node) ? connectIfThere(node) : connect(node));
      if (machine) return requireConsent(machine, node).then(() => on.remove(machine, state));
      note(node.name, `${node.name} is declared lost and does not answer, so nothing on it is undone`);
    },
  });
}

/** One concern of a resource: what it wants on the machine. It may look, but changes nothing. */
export interface Subject<Inputs> {
  /** Stored in ledgers as the owner of its entries. */
  name: string;
  wanted(machine: Machine, inputs: Inputs): Item[] | Promise<Item[]>;
}

/** Applies subjects one after another, so each sees what the earlier ones did. */
export async function applySubjects<I extends OnNode>(
  machine: Machine,
  inputs: I,
  subjects: Subject<I>[],
): Promise<void> {
  for (const subject of subjects) {
    const done = await reconcile(machine, ownerOf(inputs.node, subject.name), await subject.wanted(machine, inputs));
    if (done.length > 0)
      progress(machine.name, `${subject.name}: made ${done.length} change${done.length > 1 ? "s" : ""}`);
  }
}

/** The lifecycle of a resource that is just its subjects, to pass to `nodeProvider` as it is or with additions. */
export function fromSubjects<Inputs extends OnNode>(
  inputs: Definition<Inputs, object>["inputs"],
  subjects: Subject<Inputs>[],
): NodeDefinition<Inputs, object> {
  return {
    inputs,
    apply: (machine, given) => applySubjects(machine, given, subjects).then(() => ({})),
    async inspect(machine, state) {
      const ofSubject = async (subject: Subject<Inputs>): Promise<string[]> =>
        differences(machine, ownerOf(state.node, subject.name), await subject.wanted(machine, state));
      return (await Promise.all(subjects.map(ofSubject))).flat();
    },
    remove: (machine, { node }) => release(machine, ...subjects.map((subject) => ownerOf(node, subject.name))),
  };
}
