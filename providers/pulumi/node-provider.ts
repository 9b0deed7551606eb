// What all resources on one machine share: the connection, pausing, lost machines, and ownership in the ledger.
import * as z from "zod";
import { Failure, note } from "../common/report";
import { applySubjects, inspectSubjects, undoChanges } from "../host/changes";
import { adoptedMemo } from "../host/claim/claim";
import { ledgerOf } from "../ledger/ledger";
import type { Subject } from "../ledger/subject";
import { ownerOf } from "../ledger/subject";
import { isLost, isUnlisted, runOf } from "../procedures/run";
import { Unreachable } from "../ssh/login-errors";
import type { Machine } from "../ssh/machine";
import { connect, connectIfThere } from "../ssh/pool";
import type { Target } from "../ssh/target";
import { target, withHostKey } from "../ssh/target";
import type { Schema } from "./context";
import type { Generated } from "./ownership";
import { generated, Ownership } from "./ownership";
import type { Bag, Definition, Provider } from "./provider";
import { defineProvider, Unfinished } from "./provider";
import { keptWhenReplaced } from "./replacement";
import { REVISION_KEY, topics, UNNUMBERED } from "./revisions";

export interface OnNode {
  node: Target;
}

export interface NodeDefinition<Inputs, Results, Context> extends Pick<
  Definition<Inputs, Results, Context>,
  "inputs" | "context" | "check" | "outdated" | "keptUntilApplied" | "effects"
> {
  /** Every field must be optional, because a node can be paused from the start. */
  results?: z.ZodType<Results>;
  /** The parts of the node's ledger that the resource owns. Its delete undoes them. */
  owns: string[];
  /** Which edits can change it: those of the node's preparation, unless this says otherwise. */
  stage?: "k3s";
  /** Set when a failed update changes nothing, so that its inputs, such as a mistyped host, are not remembered. */
  isAtomic?: true;
  /** Set when the ledger must name the resource even where it owns nothing, because its delete or a check goes by that. */
  isAlwaysRecorded?: true;
  apply(machine: Machine, inputs: Inputs, context: Context, previous?: Inputs & Results): Promise<Results>;
  inspect(machine: Machine, state: Inputs & Results): Promise<string[]>;
  /** For a delete that does not simply undo what the resource owns. */
  remove?(machine: Machine, state: Inputs & Results): Promise<void>;
  /** The machine with the host key to expect, when that is not simply `inputs.node`. */
  locate?(inputs: Inputs, context: Partial<Context>, previous?: Inputs & Results): Target;
}

const isPaused = (bag: Bag): boolean => (bag.node as Partial<Target> | undefined)?.paused === true;

/** Stored with a resource whose node has been paused since it was created. */
const ALWAYS_PAUSED = "__alwaysPaused";

/** False for old inputs that may never have reached the node, and so tell nothing about it. */
export const haveReachedNode = (olds: Bag): boolean => !olds[ALWAYS_PAUSED] && olds[REVISION_KEY] !== UNNUMBERED;

/** Pulumi's `protect` cannot cover an adoption that stopped halfway, so the machine's own ledger has a say. */
async function requireConsent(machine: Machine, node: Target): Promise<void> {
  if (runOf(node).isDeploying || (adoptedMemo.read(await ledgerOf(machine))?.mayDestroy ?? true)) return;
  throw new Failure(
    `${node.name}: its k3s was adopted. To destroy it with all its data, deploy k3s:removal.destroyAdopted first. ` +
      "To leave it running, run `pulumi stack rm --force`.",
  );
}

/** The same edit that drops a resource may give its node a new address, login or host key. */
function asReachedNow(stored: Target): Target {
  const now = runOf(stored).targets.get(stored.name);
  if (!now || now.paused || now.instance !== stored.instance) return stored;
  return withHostKey({ ...stored, ssh: now.ssh }, now.ssh.hostKey ?? stored.ssh.hostKey);
}

/** A refresh reads the state, and so knows nothing yet of an edit that gives up on the node. */
function adviseOnRefresh({ name }: Target, error: unknown): never {
  if (!(error instanceof Unreachable)) throw error;
  throw new Unreachable(
    `${error.message}\nIf the stack file says so already, run \`pulumi up\` once without --refresh, or set K3S_LOST_NODES=${name}.`,
  );
}

/** For a node that stays, this is only the end of a replacement. */
function noteLeftAlone(node: Target): void {
  if (runOf(node).isDeploying && !isUnlisted(node)) return;
  note(
    node.name,
    `${node.name} was set up by a newer state or another stack than this one, so that set-up is not undone. ` +
      "If it stays on the machine and no stack has it, take it back with k3s:adopt, or wipe the machine.",
  );
}

export function nodeProvider<Inputs extends OnNode, Results = object, Context = object>(
  on: NodeDefinition<Inputs, Results, Context>,
): Provider {
  const locate = (inputs: Inputs, context: Partial<Context>, previous?: Inputs & Results): Target =>
    on.locate?.(inputs, context, previous) ?? inputs.node;
  const results = z.intersection(on.results ?? z.object({}), generated) as z.ZodType<Results & Generated>;
  const [part = ""] = on.owns;
  const ownership = new Ownership(on.owns, on.isAlwaysRecorded ?? false);

  const provider = defineProvider<Inputs, Results & Generated, Context>({
    ...on,
    results,

    // A paused node later catches up from the values that it last had.
    async check(olds, news, context) {
      const node = target.safeParse(news.node).data;
      if (node) runOf(node).targets.set(node.name, node);
      if (!isPaused(news)) return on.check?.(olds, news, context) ?? {};
      if (!olds.node) return { ...(await on.check?.(olds, news, context)), silent: { [ALWAYS_PAUSED]: true } };
      const kept = Object.fromEntries((on.keptUntilApplied ?? []).map((key) => [key, olds[key]]));
      return { inputs: { ...news, ...kept }, silent: { [ALWAYS_PAUSED]: olds[ALWAYS_PAUSED] } };
    },

    follows(news) {
      const { cluster, name } = news.node as Target;
      return { cluster, topic: topics[on.stage ?? "prep"](name), type: part };
    },

    effects: (state, news, ...rest) => (isPaused(news) ? [] : (on.effects?.(state, news, ...rest) ?? [])),

    dormant: (state, news) => isPaused(state) && isPaused(news),

    async apply(inputs, context, previous) {
      if (inputs.node.paused) return results.parse({ ...previous, unfinished: undefined });
      const node = locate(inputs, context, previous);
      const machine = await connect(node);
      runOf(node).hasChangedNodes = true;
      try {
        return await ownership.takeWith(machine, node, previous, () => on.apply(machine, inputs, context, previous));
      } catch (error) {
        throw on.isAtomic ? error : new Unfinished(error);
      }
    },

    async inspect(state) {
      if (state.node.paused || isLost(state.node)) return [];
      const machine = await connect(locate(state, {}, state)).catch((error) => adviseOnRefresh(state.node, error));
      const stale = ownership.drift(await ledgerOf(machine), state);
      const found = await on.inspect(machine, state);
      return found.length === 0 && stale ? [stale] : found;
    },

    async remove(state) {
      const node = asReachedNow(locate(state, {}, state));
      const machine = await (isLost(node) ? connectIfThere(node) : connect(node));
      if (!machine)
        return note(node.name, `${node.name} is declared lost and does not answer, so nothing on it is undone`);
      if (!ownership.mayUndo(await ledgerOf(machine), state)) return noteLeftAlone(node);
      await requireConsent(machine, node);
      if (on.remove) return on.remove(machine, state);
      await undoChanges(machine, ...on.owns.map((owned) => ownerOf(node, owned)));
    },
  });
  return keptWhenReplaced(part, (bag) => bag.node as Target, provider);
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
