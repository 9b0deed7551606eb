// What all resources on one machine share: the connection, pausing, lost machines, and ownership in the ledger.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { Failure, note } from "../common/report";
import { applySubjects, inspectSubjects, reconcileAll, undoChanges } from "../host/changes";
import { adoptedMemo, isClaimedAs, isOfFirstRelease } from "../host/claim/claim";
import { generationMemo } from "../ledger/generation";
import type { Ledger } from "../ledger/ledger";
import { ledgerOf } from "../ledger/ledger";
import type { Wanted } from "../ledger/reconcile";
import { recordingAlso } from "../ledger/reconcile";
import type { Subject } from "../ledger/subject";
import { isOwnedBy, ownerOf } from "../ledger/subject";
import { isLost, runOf } from "../procedures/run";
import { Unreachable } from "../ssh/login-errors";
import type { Machine } from "../ssh/machine";
import { connect, connectIfThere } from "../ssh/pool";
import type { Target } from "../ssh/target";
import { target, withHostKey } from "../ssh/target";
import type { Schema } from "./context";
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

/**
 * Tells the copies of a replaced resource apart, also in a later run. The ledger holds that of the copy which owns the
 * entries. State from before there were generations has none.
 */
const generated = z.object({ generation: z.string().optional() });

type Generated = z.output<typeof generated>;

export function nodeProvider<Inputs extends OnNode, Results = object, Context = object>(
  on: NodeDefinition<Inputs, Results, Context>,
): Provider {
  const locate = (inputs: Inputs, context: Partial<Context>, previous?: Inputs & Results): Target =>
    on.locate?.(inputs, context, previous) ?? inputs.node;
  const results = z.intersection(on.results ?? z.object({}), generated) as z.ZodType<Results & Generated>;
  const [part = ""] = on.owns;
  const owningCopy = generationMemo(on.owns);

  /**
   * Ownership is taken last, so that the old copy stays the owner if the new one is never saved. Where nothing is owned
   * yet, it is taken with the first change, which saves a write; but a failed update would not save a new generation.
   */
  const asOwner = async <T>(
    machine: Machine,
    node: Target,
    previous: Generated | undefined,
    work: () => Promise<T>,
  ): Promise<T & Generated> => {
    const generation = previous?.generation ?? randomUUID();
    const ownership: Wanted = { owner: ownerOf(node, part, "generation"), items: [owningCopy.set(generation)] };
    const ridesWith = on.owns.map((owned) => ownerOf(node, owned));
    const hasEntries = (ledger: Ledger): boolean =>
      ledger.entries.some(({ owners }) => owners.some((owner) => ridesWith.some((own) => isOwnedBy(owner, own)))) ||
      owningCopy.read(ledger) !== undefined;
    const isSaved = !previous || previous.generation !== undefined;
    const isFirstCopy = isSaved && !hasEntries(await ledgerOf(machine));
    const result = await (isFirstCopy ? recordingAlso(machine, { ...ownership, ridesWith }, work) : work());
    // The work may have rebooted the machine.
    const now = await connect(node);
    // Where no copy's delete would do anything, it does not matter which is the owner.
    if (on.isAlwaysRecorded || hasEntries(await ledgerOf(now))) await reconcileAll(now, [ownership]);
    return { ...result, generation };
  };

  const isSuperseded = async (machine: Machine, { node, generation }: Inputs & Generated): Promise<boolean> => {
    const owner = owningCopy.read(await ledgerOf(machine));
    // A paused node's copy could neither take ownership nor learn from a refresh that it had lost it.
    return owner !== undefined && owner !== generation && !node.paused;
  };

  const refreshedCopiesOn = (node: Target): Set<string | undefined> => {
    const [{ refreshedCopies }, key] = [runOf(node), `${part} ${node.name}`];
    const copies = refreshedCopies.get(key) ?? new Set();
    refreshedCopies.set(key, copies);
    return copies;
  };

  /**
   * An imported state may lack the copy that owns the entries, and no other delete would then undo them. That holds
   * only for a removal in an `up`: a `destroy` may be of a stack or a `Cluster` that another has adopted the node from.
   */
  const standsInForOwner = async (machine: Machine, { node, generation }: Inputs & Generated): Promise<boolean> => {
    const copies = refreshedCopiesOn(node);
    const isOnlyCopy = copies.size === 1 && copies.has(generation);
    return isOnlyCopy && runOf(node).isDeploying && isClaimedAs(await ledgerOf(machine), node);
  };

  /** An older state knows a copy that has been replaced since, and whose delete would undo nothing; or one that was deleted. */
  const staleOwnership = async (machine: Machine, state: Inputs & Generated): Promise<string | undefined> => {
    if (await isSuperseded(machine, state)) return "the machine was last changed by another copy of this resource";
    const ledger = await ledgerOf(machine);
    const isMissing = on.isAlwaysRecorded && !isOfFirstRelease(ledger) && !owningCopy.read(ledger);
    return isMissing ? "the machine has no record of this resource" : undefined;
  };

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
        return await asOwner(machine, node, previous, () => on.apply(machine, inputs, context, previous));
      } catch (error) {
        throw on.isAtomic ? error : new Unfinished(error);
      }
    },

    async inspect(state) {
      refreshedCopiesOn(state.node).add(state.generation);
      if (state.node.paused || isLost(state.node)) return [];
      const machine = await connect(locate(state, {}, state)).catch((error) => adviseOnRefresh(state.node, error));
      const stale = await staleOwnership(machine, state);
      const found = await on.inspect(machine, state);
      return found.length === 0 && stale ? [stale] : found;
    },

    async remove(state) {
      const node = asReachedNow(locate(state, {}, state));
      const machine = await (isLost(node) ? connectIfThere(node) : connect(node));
      if (!machine)
        return note(node.name, `${node.name} is declared lost and does not answer, so nothing on it is undone`);
      if ((await isSuperseded(machine, state)) && !(await standsInForOwner(machine, state))) return;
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
