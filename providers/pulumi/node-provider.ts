// What all resources on one machine share: the connection, pausing, lost machines, and ownership in the ledger.
import type * as z from "zod";
import { Failure, note } from "../common/report";
import { applySubjects, inspectSubjects, undoChanges } from "../host/changes";
import { adoptedMemo } from "../host/claim/claim";
import { ledgerOf } from "../ledger/ledger";
import type { Subject } from "../ledger/subject";
import { ownerOf } from "../ledger/subject";
import { isLost, runOf } from "../procedures/run";
import type { Machine } from "../ssh/machine";
import { connect, connectIfThere } from "../ssh/pool";
import type { Target } from "../ssh/target";
import type { Schema } from "./context";
import type { Bag, Definition, Provider } from "./provider";
import { defineProvider } from "./provider";

export interface OnNode {
  node: Target;
}

export interface NodeDefinition<Inputs, Results, Context> extends Pick<
  Definition<Inputs, Results, Context>,
  "inputs" | "context" | "check"
> {
  /** Every field must be optional, because a node can be paused from the start. */
  results?: z.ZodType<Results>;
  /** The parts of the node's ledger that the resource owns. Its delete undoes them. */
  owns: string[];
  apply(machine: Machine, inputs: Inputs, context: Context, previous?: Inputs & Results): Promise<Results>;
  inspect(machine: Machine, state: Inputs & Results): Promise<string[]>;
  /** For a delete that does more than undo what the resource owns. */
  remove?(machine: Machine, state: Inputs & Results): Promise<void>;
  /** Inputs that stay as they were while the node is paused, so that it catches up from there. Never secret ones. */
  keptWhilePaused?: string[];
  /** The machine with the host key to expect, when that is not simply `inputs.node`. */
  locate?(inputs: Inputs, context: Partial<Context>, previous?: Inputs & Results): Target;
}

const isPaused = (bag: Bag): boolean => (bag.node as Partial<Target> | undefined)?.paused === true;

/** Pulumi's `protect` cannot cover an adoption that stopped halfway, so the machine's own ledger has a say. */
async function requireConsent(machine: Machine, node: Target): Promise<void> {
  if (runOf(node).isDeploying || (adoptedMemo.read(await ledgerOf(machine))?.mayDestroy ?? true)) return;
  throw new Failure(
    `${node.name}: its k3s was adopted. To destroy it with all its data, deploy k3s:removal.destroyAdopted first. ` +
      "To leave it running, run `pulumi stack rm --force`.",
  );
}

export function nodeProvider<Inputs extends OnNode, Results = object, Context = object>(
  on: NodeDefinition<Inputs, Results, Context>,
): Provider {
  const locate = (inputs: Inputs, context: Partial<Context>, previous?: Inputs & Results): Target =>
    on.locate?.(inputs, context, previous) ?? inputs.node;
  const ownersOn = (node: Target): string[] => on.owns.map((part) => ownerOf(node, part));

  return defineProvider<Inputs, Results, Context>({
    ...on,

    check(olds, news, context) {
      if (!isPaused(news) || !olds.node) return on.check?.(olds, news, context) ?? {};
      return { inputs: { ...news, ...Object.fromEntries((on.keptWhilePaused ?? []).map((key) => [key, olds[key]])) } };
    },

    dormant: (state, news) => isPaused(state) && isPaused(news),

    async apply(inputs, context, previous) {
      if (inputs.node.paused) return (on.results?.parse(previous ?? {}) ?? {}) as Results;
      return on.apply(await connect(locate(inputs, context, previous)), inputs, context, previous);
    },

    async inspect(state) {
      if (state.node.paused || isLost(state.node)) return [];
      return on.inspect(await connect(locate(state, {}, state)), state);
    },

    async remove(state) {
      const node = locate(state, {}, state);
      const machine = await (isLost(node) ? connectIfThere(node) : connect(node));
      if (!machine)
        return note(node.name, `${node.name} is declared lost and does not answer, so nothing on it is undone`);
      await requireConsent(machine, node);
      await (on.remove ? on.remove(machine, state) : undoChanges(machine, ...ownersOn(node)));
    },
  });
}

/** A resource that is just its subjects, to pass to `nodeProvider` as it is or with additions. */
export function fromSubjects<Inputs extends OnNode>(
  inputs: Schema<Inputs>,
  subjects: Subject<Inputs>[],
): Pick<NodeDefinition<Inputs, object, object>, "inputs" | "owns" | "apply" | "inspect"> {
  return {
    inputs,
    owns: subjects.map((subject) => subject.name),
    apply: (machine, given) => applySubjects(machine, given, subjects).then(() => ({})),
    inspect: (machine, state) => inspectSubjects(machine, state, subjects),
  };
}
