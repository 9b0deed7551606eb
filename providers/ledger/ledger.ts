// The record, on the machine itself, of everything that we changed there and what it was before.
import * as z from "zod";
import { sha256 } from "../common/fingerprint";
import { Failure } from "../common/report";
import { firstQuestion } from "../ssh/first-questions";
import type { Machine } from "../ssh/machine";
import type { Script } from "../ssh/shell";
import { emit, sh } from "../ssh/shell";
import type { Kind } from "./kind";

export const LEDGER_DIRECTORY = "/var/lib/k3s-pulumi";
const LEDGER_FILE = `${LEDGER_DIRECTORY}/ledger.json`;
const NEXT_FILE = `${LEDGER_FILE}.new`;
const FORMAT = 1;

/** What a first write leaves when it is cut short. Any other file may be an original whose ledger was set aside. */
export const REMOVE_UNWRITTEN_LEDGER = sh`rm -f ${NEXT_FILE}; rmdir ${LEDGER_DIRECTORY} || :`;

const entry = z.object({ kind: z.string(), id: z.string(), owners: z.array(z.string()), saved: z.unknown() });
const stored = z.object({ format: z.literal(FORMAT), machine: z.string(), entries: z.array(entry) });

export type Entry = z.output<typeof entry>;

export class Ledger {
  constructor(
    readonly machineId: string,
    readonly entries: readonly Entry[],
    /** The file as it is on the machine; empty when there is none. */
    readonly text = entries.length > 0 ? JSON.stringify({ format: FORMAT, machine: machineId, entries }) : "",
  ) {}

  with(entries: readonly Entry[]): Ledger {
    return new Ledger(this.machineId, entries);
  }

  /** What was saved for everything of one kind, by id. */
  saved<Saved>(kind: Kind<never, unknown, Saved>): Map<string, Saved> {
    const ofKind = this.entries.filter((candidate) => candidate.kind === kind.name);
    return new Map(ofKind.map(({ id, saved }) => [id, kind.saved.parse(saved)]));
  }

  /** Takes the machine's lock for the rest of the script, and stops if the ledger is no longer this one. */
  lock(): Script {
    return sh`[ -d ${LEDGER_DIRECTORY} ] || mkdir -m 700 ${LEDGER_DIRECTORY}
exec 9<${LEDGER_DIRECTORY}
{ flock -n 9 || timeout 100 flock 9; } && [ "$(cat ${LEDGER_FILE} 2>/dev/null | sha256sum)" = ${`${sha256(this.text)}  -`} ] ||
  { echo "another run is changing this machine; let it finish" >&2; exit 1; }`;
  }

  /** Synced, because a change must never outlive its record when the power goes. */
  write(): Script {
    if (this.entries.length === 0) return sh`rm -rf ${LEDGER_DIRECTORY}`;
    return sh`${emit(this.text)} >${NEXT_FILE}; sync -d ${NEXT_FILE}; mv -f ${NEXT_FILE} ${LEDGER_FILE}; sync -d ${LEDGER_DIRECTORY}`;
  }
}

function parse(name: string, text: string): z.output<typeof stored> {
  try {
    return stored.parse(JSON.parse(text));
  } catch {
    if (Number(/^\{"format":(\d+),/.exec(text)?.[1]) > FORMAT) {
      throw new Failure(`${name}: ${LEDGER_FILE} is from a later release of k3s-pulumi. Install that release.`);
    }
    throw new Failure(
      `${name}: ${LEDGER_FILE} is damaged. Put back a copy of it, or run \`mv ${LEDGER_DIRECTORY} ${LEDGER_DIRECTORY}.damaged\` ` +
        "there and then `pulumi up --refresh` or `pulumi destroy`. What was changed before can then no longer be " +
        "undone, but that folder keeps the files that were replaced.",
    );
  }
}

const readLedger = firstQuestion("reading the ledger", sh`[ ! -e ${LEDGER_FILE} ] || cat ${LEDGER_FILE}`);

async function load(machine: Machine): Promise<Ledger> {
  const text = await readLedger(machine);
  if (text === "") return new Ledger(machine.facts.machineId, []);
  const ledger = parse(machine.name, text);
  // A machine without an id gets one with the first package that wants it.
  if (ledger.machine !== "" && ledger.machine !== machine.facts.machineId) {
    throw new Failure(
      `${machine.name}: ${LEDGER_FILE} was written on a machine with the id ${ledger.machine}, so this one may be ` +
        "a clone of a node. Use a clean image; or, if only /etc/machine-id was renewed, put the new id in that file.",
    );
  }
  return new Ledger(ledger.machine, ledger.entries, text);
}

const known = new WeakMap<Machine, Promise<Ledger>>();

/** Read once for each connection. `lock` notices when another run has changed it since. */
export function ledgerOf(machine: Machine): Promise<Ledger> {
  const ledger = known.get(machine) ?? load(machine);
  known.set(machine, ledger);
  return ledger;
}

/** Says what the machine's ledger is now, or without `ledger` that it must be read again. */
export function ledgerBecame(machine: Machine, ledger?: Ledger): void {
  if (ledger) known.set(machine, Promise.resolve(ledger));
  else known.delete(machine);
}
