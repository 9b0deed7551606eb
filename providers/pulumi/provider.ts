// Pulumi's provider methods, written once. A resource only says how to apply, inspect and remove itself.
import type { dynamic } from "@pulumi/pulumi";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Refusal } from "../common/report";
import { Failure, messageOf, redact } from "../common/report";
import type { Effect, Outlook } from "../common/impact";
import { restoreRequest } from "../procedures/restore-request";
import type { Schema } from "./context";
import { ContextStore, RESOURCE_KEY } from "./context";
import { dropPreviews, foresee, outlookIn } from "./preview";
import type { Followed } from "./revisions";
import { isBehind, noteRevision, REVISION_KEY, UNNUMBERED } from "./revisions";
import { unfinishedStep } from "./sdk-internals";

export type Bag = Record<string, unknown>;
export type Provider = dynamic.ResourceProvider<Bag, Bag>;

export interface Checked {
  /** To store in place of those given. */
  inputs?: Bag;
  /** More to store, whose change makes no update. */
  silent?: Bag;
  refusals?: Refusal[];
}

export interface Definition<Inputs, Results, Context> {
  /** What is stored, and what makes an update when it changes. */
  inputs: Schema<Inputs>;
  results?: z.ZodType<Results>;
  context?: Schema<Context>;
  /** Creates or updates. It must converge from any half-done state. */
  apply(inputs: Inputs, context: Context, previous?: Inputs & Results): Promise<Results>;
  /** What differs from the inputs, one sentence each. The next `up` applies again if there is any. */
  inspect?(state: Inputs & Results): Promise<string[]>;
  remove?(state: Inputs & Results): Promise<void>;
  /** Runs in preview too, with no SSH: any input may be `UNKNOWN`, and `olds` is empty at first. */
  check?(olds: Bag, news: Bag, context: Partial<Context>): Checked | Promise<Checked>;
  /** Inputs whose old values an `Unfinished` update keeps, because the next one starts from them. Never secret ones. */
  keptUntilApplied?: string[];
  /** The edits that can change it. If a run with one of them did not get through it, the next run updates it. */
  follows?(news: Bag, context: Partial<Context>): Followed;
  /** Whether to leave it alone whatever changed. */
  dormant?(state: Bag, news: Bag): boolean;
  /** What a create or an update will do to the nodes, for a preview to say. `state` is empty for a create. */
  effects?(state: Bag, news: Bag, context: Partial<Context>, outlook: Outlook): Effect[];
  /** For the resources between which the `effects` of a cluster's others are gathered. */
  previewPlace?: "first" | "last";
  /** Whether to update although no input changed. */
  outdated?(state: Bag, context: Partial<Context>): boolean;
}

/** The version of the stored shapes. */
const FORMAT = 1;

const ID = "k3s";

/** Thrown by a step that may have changed something. The next `up` then updates again, even after a revert. */
export class Unfinished extends Error {
  constructor(cause: unknown) {
    super(messageOf(cause), { cause });
  }
}

/** Without secrets, and without a stack unless it is a fault of ours, since Pulumi prints it. */
function presentable(error: unknown): Error {
  if (error instanceof Unfinished) return presentable(error.cause);
  const safe = new Error(redact(error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)));
  safe.stack = error instanceof Failure || !(error instanceof Error) ? "" : redact(error.stack ?? "");
  return safe;
}

/** Pulumi fails on a result that holds `undefined`. */
function asJson<T>(value: T): T {
  return value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T);
}

function guarded<Args extends unknown[], R>(method: (...args: Args) => Promise<R>): (...args: Args) => Promise<R> {
  return (...args) => method(...args).then(asJson, (error) => Promise.reject(presentable(error)));
}

export function defineProvider<Inputs, Results = object, Context = object>(
  definition: Definition<Inputs, Results, Context>,
): Provider {
  const contexts = new ContextStore(definition.context);
  const declared = Object.keys(definition.inputs.shape);
  const inputsIn = (bag: Bag): Bag =>
    Object.fromEntries(declared.filter((key) => key in bag).map((key) => [key, bag[key]]));

  const storedIn = (bag: Bag): Bag => ({
    ...inputsIn(bag),
    [RESOURCE_KEY]: bag[RESOURCE_KEY],
    [REVISION_KEY]: bag[REVISION_KEY],
  });

  const followedBy = (news: Bag): Followed | undefined => definition.follows?.(news, contexts.known(news));
  const wasCutOff = (news: Bag): boolean => isBehind(followedBy(news));

  const outlooks = new Map<unknown, Outlook | undefined>();
  const tellEffects = (state: Bag | undefined, news: Bag): void => {
    const outlook = outlooks.get(news[RESOURCE_KEY]);
    if (!outlook) return;
    const effects = state && definition.effects?.(state, news, contexts.known(news), outlook);
    foresee(outlook, effects ?? [], definition.previewPlace);
  };

  const hasChanges = (olds: Bag, news: Bag): boolean =>
    !isDeepStrictEqual(inputsIn(olds), inputsIn(news)) ||
    "drift" in olds ||
    "unfinished" in olds ||
    restoreRequest() !== undefined ||
    (definition.outdated?.(olds, contexts.known(news)) ?? false);

  const stateIn = (bag: Bag): Inputs & Results => {
    if (bag.format !== FORMAT)
      throw new Failure("This state was written by a later release of k3s-pulumi. Install that release.");
    return { ...(definition.inputs.parse(bag) as Inputs), ...(definition.results?.parse(bag) as Results) };
  };
  const apply = async (news: Bag, olds?: Bag): Promise<Bag> => {
    const results = await definition.apply(
      definition.inputs.parse(news),
      contexts.require(news),
      olds && stateIn(wasCutOff(news) ? { ...olds, unfinished: true } : olds),
    );
    return { ...storedIn(news), ...results, format: FORMAT };
  };

  // The engine encrypts an output only if the new input of its name is secret, so old values cannot simply stay.
  const unfinishedState = (olds: Bag, news: Bag): Bag => ({
    ...definition.results?.parse(olds),
    ...storedIn(news),
    ...Object.fromEntries((definition.keptUntilApplied ?? []).map((key) => [key, olds[key]])),
    format: FORMAT,
    unfinished: true,
  });

  /** A create, or with `olds` an update. */
  const step = async (id: string, news: Bag, olds?: Bag): Promise<Bag> => {
    try {
      return asJson(await apply(news, olds));
    } catch (error) {
      // Where the Roster has numbered the edit, that is enough to remember a create.
      const needsState = olds !== undefined || news[REVISION_KEY] === UNNUMBERED;
      if (!(error instanceof Unfinished && needsState)) throw presentable(error);
      const before = olds ?? news;
      throw unfinishedStep(presentable(error), id, asJson(unfinishedState(before, news)), before);
    }
  };

  return {
    check: guarded(async (olds, news) => {
      contexts.keep(news);
      const {
        inputs = news,
        silent,
        refusals = [],
      } = (await definition.check?.(olds, news, contexts.known(news))) ?? {};
      const revision = noteRevision(olds, followedBy(news));
      const stored = storedIn({ ...inputs, [RESOURCE_KEY]: news[RESOURCE_KEY], [REVISION_KEY]: revision });
      outlooks.set(news[RESOURCE_KEY], outlookIn(news));
      if (refusals.length > 0) dropPreviews();
      // No diff follows the check before a create.
      else if (Object.keys(olds).length === 0) tellEffects({}, stored);
      return { inputs: { ...stored, ...silent }, failures: refusals };
    }),
    diff: (_id, olds, news) => {
      const state = wasCutOff(news) ? { ...olds, unfinished: true } : olds;
      const changes = !definition.dormant?.(olds, news) && hasChanges(state, news);
      tellEffects(changes ? state : undefined, news);
      return Promise.resolve({ changes });
    },
    create: async (news) => ({ id: ID, outs: await step(ID, news) }),
    update: async (id, olds, news) => ({ outs: await step(id, news, olds) }),
    // Drift is stored as an input that the program never sets, so the next preview shows it going away.
    read: guarded(async (id, { drift: earlier, ...state } = {}) => {
      const found = (await definition.inspect?.(stateIn(state))) ?? [];
      const drift = found.length > 0 ? { drift: found.map(redact) } : {};
      // The saved inputs stay if they can: only they have the latest revision. After an unfinished update they must,
      // because the outputs then hold inputs that were never saved, whose secrets the engine would not know.
      if (state.unfinished || (!earlier && found.length === 0)) return { id, props: { ...state, ...drift } };
      return { id, props: { ...state, ...drift }, inputs: { ...storedIn(state), ...drift } };
    }),
    delete: guarded(async (_id, state) => definition.remove?.(stateIn(state))),
  };
}
