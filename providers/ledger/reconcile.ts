// Observe, plan, apply: the one path by which anything on a machine is changed or put back.
import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import { Failure, progress, withHeartbeat } from "../common/report";
import type { Machine } from "../ssh/machine";
import { lines, sh } from "../ssh/shell";
import type { AnyKind, Item, Step } from "./kind";
import { UNDO_STAGE } from "./kind";
import type { Entry, Ledger } from "./ledger";
import { LEDGER_DIRECTORY, ledgerBecame, ledgerOf, REMOVE_UNWRITTEN_LEDGER } from "./ledger";
import { isOwnedBy } from "./subject";

const STEP_MARK = "k3s-pulumi-step";
/** The wait for the machine's lock, and the usual time for a step. */
const LOCKED_SECONDS = 220;
const keyOf = (kind: string, id: string): string => `${kind} ${id}`;

const turns = new WeakMap<Machine, LimitFunction>();

function inTurn<T>(machine: Machine, work: () => Promise<T>): Promise<T> {
  const turn = turns.get(machine) ?? pLimit(1);
  turns.set(machine, turn);
  return turn(work);
}

/** The empty ledgers whose folder went with their last entry. */
const erased = new WeakSet<Ledger>();

/** Runs the steps in one round trip, with the ledger written before or after them. */
async function apply(
  machine: Machine,
  from: Ledger,
  to: Ledger,
  steps: Step[],
  record: "first" | "last",
): Promise<void> {
  const scripted = steps.filter((step) => step.script);
  if (scripted.length === 0 && from.text === to.text) return;
  const write = from.text !== to.text && to.write();
  // The lock is not passed on, or a daemon that a step starts would hold it for ever.
  const body = scripted.map(
    (step, index) => sh`echo ${STEP_MARK} ${index}; { ${lines(step.script)}
} 9<&-`,
  );
  const script = lines(
    from.lock(),
    record === "first" && write,
    ...body,
    sh`echo ${STEP_MARK} end`,
    record === "last" && write,
  );
  const seconds = scripted.reduce((sum, step) => sum + (step.seconds ?? 0), LOCKED_SECONDS);
  const title = (scripted.find((step) => step.seconds) ?? scripted[0])?.what ?? "writing the ledger";

  ledgerBecame(machine);
  const result = await withHeartbeat(machine.name, () => title, machine.attempt(title, script, seconds));
  const reached = [...result.stdout.matchAll(new RegExp(`${STEP_MARK} (\\w+)`, "g"))].at(-1)?.[1];
  const failed = scripted[Number(reached)];
  machine.outputOf(failed ? `the step "${failed.what}"` : "writing the ledger", result);
  ledgerBecame(machine, to);
  if (write && to.entries.length === 0) erased.add(to);
}

/** All that one owner wants. */
export interface Wanted {
  owner: string;
  items: Item[];
}

interface Plan {
  steps: Step[];
  entries: Entry[];
}

async function plan(machine: Machine, ledger: Ledger, wanted: Wanted[]): Promise<Plan> {
  const entries = new Map(ledger.entries.map((entry) => [keyOf(entry.kind, entry.id), entry]));
  const owned = wanted.flatMap(({ owner, items }) => items.map((each) => ({ ...each, owner })));
  const distinct = Map.groupBy(owned, ({ kind, id }) => keyOf(kind.name, id));
  const changes = await Promise.all(
    [...distinct].map(async ([key, same]) => {
      const { kind, id, want } = same[0] as Item;
      const entry = entries.get(key);
      const saved = entry && kind.saved.parse(entry.saved);
      const found = await kind.observe(machine, id, { want, saved });
      return { key, kind, id, entry, same, change: kind.change(id, want, found, saved, machine.facts) };
    }),
  );
  for (const { key, kind, id, entry, same, change } of changes) {
    if (!change && !entry) continue;
    const owners = [...new Set([...(entry?.owners ?? []), ...same.map(({ owner }) => owner)])];
    entries.set(key, { kind: kind.name, id, owners, saved: change ? change.saved : entry?.saved });
  }
  return { steps: changes.flatMap(({ change }) => change ?? []), entries: [...entries.values()] };
}

function refuseSecondOwner(machine: Machine, ledger: Ledger, owner: string, items: Item[]): void {
  const ofOthers = ledger.entries.filter((entry) => !entry.owners.includes(owner));
  const entries = new Map(ofOthers.map((entry) => [keyOf(entry.kind, entry.id), entry]));
  for (const { kind, id, want } of items) {
    const entry = entries.get(keyOf(kind.name, id));
    if (!entry || !kind.conflicts?.(want, kind.saved.parse(entry.saved))) continue;
    throw new Failure(
      `${machine.name}: ${id} is in k3s:prep.files, and k3s-pulumi writes it too. Give your file another path. ` +
        "If this edit stops k3s-pulumi from writing it, run `pulumi up` without your file first.",
    );
  }
}

function kindOf(kinds: AnyKind[], machine: Machine, entry: Entry): AnyKind {
  const kind = kinds.find(({ name }) => name === entry.kind);
  if (kind) return kind;
  throw new Failure(
    `${machine.name}: the ledger holds a "${entry.kind}" from a later release of k3s-pulumi. Install that release.`,
  );
}

async function undoSteps(kinds: AnyKind[], machine: Machine, entries: Entry[]): Promise<Step[]> {
  const steps = await Promise.all(
    entries.map(async (entry) => {
      const kind = kindOf(kinds, machine, entry);
      const saved = kind.saved.parse(entry.saved);
      return kind.undo(entry.id, await kind.observe(machine, entry.id, { saved }), saved, machine.facts) ?? [];
    }),
  );
  return steps.flat();
}

interface Round {
  /** In the order in which they are undone. */
  entries: Entry[];
  /** Those that the ledger can forget afterwards. */
  done: Entry[];
}

/** One for each stage. The last stage needs no look at the machine, and so joins the one before it. */
function undoRounds(entries: Entry[], kind: (entry: Entry) => AnyKind): Round[] {
  const stageOf = (entry: Entry): number => kind(entry).undoStage ?? UNDO_STAGE.usual;
  const inOrder = entries.toReversed().sort((a, b) => stageOf(a) - stageOf(b));
  const stages = inOrder.map(stageOf);
  const last = stages.findLast((stage) => stage < UNDO_STAGE.directories) ?? UNDO_STAGE.directories;
  const roundOf = (entry: Entry): number => Math.min(stageOf(entry), last);
  const recordedIn = (entry: Entry): number =>
    stages.includes(UNDO_STAGE.usual) && kind(entry).recurs ? UNDO_STAGE.usual : roundOf(entry);
  return [...Map.groupBy(inOrder, roundOf)].map(([round, own]) => ({
    entries: own,
    done: entries.filter((entry) => recordedIn(entry) === round),
  }));
}

type Leaves = (owner: string, entry: Entry) => boolean;

function withoutOwners(ledger: Ledger, leaves: Leaves): Ledger {
  const entries = ledger.entries.map((entry) => ({
    ...entry,
    owners: entry.owners.filter((owner) => !leaves(owner, entry)),
  }));
  return ledger.with(entries.filter(({ owners }) => owners.length > 0));
}

/** Drops owners from entries, and undoes the entries that are left with none. One that `lingers` stays in the ledger. */
async function disown(
  kinds: AnyKind[],
  machine: Machine,
  leaves: Leaves,
  lingers: (entry: Entry) => boolean = () => false,
): Promise<void> {
  let ledger = await ledgerOf(machine);
  const affected = ledger.entries.filter((entry) => entry.owners.some((owner) => leaves(owner, entry)));
  const rounds = undoRounds(affected, (entry) => kindOf(kinds, machine, entry));
  const remaining = (entry: Entry): string[] => entry.owners.filter((owner) => !leaves(owner, entry));
  const stepsOf = (round?: Round): Promise<Step[]> =>
    undoSteps(kinds, machine, round?.entries.filter((entry) => remaining(entry).length === 0) ?? []);

  let steps = await stepsOf(rounds[0]);
  for (const [index, { done }] of rounds.entries()) {
    for (const step of steps) if (!step.script) progress(machine.name, `note: ${step.what}`);
    const forgotten = new Set(done.filter((entry) => !lingers(entry)).map(({ kind, id }) => keyOf(kind, id)));
    const next = withoutOwners(
      ledger,
      (owner, entry) => forgotten.has(keyOf(entry.kind, entry.id)) && leaves(owner, entry),
    );
    // The machine answers in order, so the next round's look shares this round trip and still sees what it did.
    const applied = apply(machine, ledger, next, steps, "last");
    const following = stepsOf(rounds[index + 1]);
    await Promise.allSettled([applied, following]);
    await applied;
    steps = await following;
    ledger = next;
  }
}

function noLongerWanted(owner: string, items: Item[]): Leaves {
  const wanted = new Set(items.map(({ kind, id }) => keyOf(kind.name, id)));
  return (candidate, entry) => candidate === owner && !wanted.has(keyOf(entry.kind, entry.id));
}

/** Removes the ledger's folder, unless it holds an entry of anyone but `owner` and its parts. It undoes nothing. */
export function eraseLedger(machine: Machine, owner: string): Promise<void> {
  return inTurn(machine, async () => {
    const ledger = await ledgerOf(machine);
    if (erased.has(ledger)) return;
    if (ledger.entries.some(({ owners }) => owners.some((other) => !isOwnedBy(other, owner)))) return;
    ledgerBecame(machine);
    const erase = lines(
      sh`[ -d ${LEDGER_DIRECTORY} ] || exit 0`,
      ledger.lock(),
      ledger.entries.length > 0 ? ledger.with([]).write() : REMOVE_UNWRITTEN_LEDGER,
    );
    await machine.run("removing the ledger", erase, LOCKED_SECONDS);
  });
}

interface Rider extends Wanted {
  /** The owners, with their parts, whose changes it is recorded with. */
  ridesWith: string[];
}

const riders = new WeakMap<Machine, Set<Rider>>();

/** Records memos in the same write as the first change that `work` makes for certain owners, if it makes any. */
export function recordingAlso<T>(machine: Machine, rider: Rider, work: () => Promise<T>): Promise<T> {
  const waiting = riders.get(machine) ?? new Set();
  riders.set(machine, waiting.add(rider));
  return work().finally(() => waiting.delete(rider));
}

async function withRiders(machine: Machine, ledger: Ledger, wanted: Wanted[]): Promise<Ledger> {
  const due = [...(riders.get(machine) ?? [])].filter(({ ridesWith }) =>
    wanted.some(({ owner }) => ridesWith.some((other) => isOwnedBy(owner, other))),
  );
  return due.length > 0 ? ledger.with((await plan(machine, ledger, due)).entries) : ledger;
}

export interface LedgerEngine {
  /** Makes the items so, in their order, and puts back whatever else `owner` had changed. Gives what it did. */
  reconcile: (machine: Machine, owner: string, items: Item[]) => Promise<string[]>;
  /** The same for several owners, with one look and one write. `last` runs once all else has succeeded. */
  reconcileAll: (machine: Machine, wanted: Wanted[], last?: Step) => Promise<string[]>;
  /** What `reconcile` would change. It changes nothing. */
  differences: (machine: Machine, owner: string, items: Item[]) => Promise<string[]>;
  /** What `owner` has changed and no longer wants, which `reconcile` would put back. It changes nothing. */
  leftovers: (machine: Machine, owner: string, items: Item[]) => Promise<string[]>;
  /** Puts back everything of these owners, and of those below them: `a/b` takes `a/b/c` along. */
  undoChanges: (machine: Machine, ...owners: string[]) => Promise<void>;
}

export function ledgerEngine(kinds: AnyKind[]): LedgerEngine {
  const described = (steps: Step[]): string[] => steps.filter((step) => step.script).map((step) => step.what);
  const reconcileAll: LedgerEngine["reconcileAll"] = (machine, wanted, last) =>
    inTurn(machine, async () => {
      const unwanted = wanted.map(({ owner, items }) => noLongerWanted(owner, items));
      const isSetAtBoot = (entry: Entry): boolean => Boolean(kindOf(kinds, machine, entry).setAtBoot);
      for (const leaves of unwanted) await disown(kinds, machine, leaves, isSetAtBoot);
      const ledger = await ledgerOf(machine);
      for (const { owner, items } of wanted) refuseSecondOwner(machine, ledger, owner, items);
      const { steps, entries } = await plan(machine, ledger, wanted);
      const planned = ledger.with(entries);
      const next = planned.text === ledger.text ? planned : await withRiders(machine, planned, wanted);
      await apply(machine, ledger, next, last ? [...steps, last] : steps, "first");
      await apply(machine, next, unwanted.reduce(withoutOwners, next), [], "last");
      return described(steps);
    });

  return {
    reconcile: (machine, owner, items) => reconcileAll(machine, [{ owner, items }]),
    reconcileAll,

    async differences(machine, owner, items) {
      const { steps } = await plan(machine, await ledgerOf(machine), [{ owner, items }]);
      return described(steps);
    },

    async leftovers(machine, owner, items) {
      const isUnwanted = noLongerWanted(owner, items);
      const { entries } = await ledgerOf(machine);
      const unwanted = entries.filter((entry) => entry.owners.every((each) => isUnwanted(each, entry)));
      const steps = await undoSteps(kinds, machine, unwanted);
      return described(steps).map((what) => `an earlier run left something to undo: ${what}`);
    },

    undoChanges(machine, ...owners) {
      const leaves = (candidate: string): boolean => owners.some((owner) => isOwnedBy(candidate, owner));
      return inTurn(machine, () => disown(kinds, machine, leaves));
    },
  };
}
