import type * as z from "zod";
import type { Facts } from "../ssh/facts";
import type { Machine } from "../ssh/machine";
import type { Script } from "../ssh/shell";

export interface Step {
  /** What is wrong or about to be done, for the user: "net.core.somaxconn is 128, below 32768". */
  what: string;
  /** Absent when there is only something to record or to say. */
  script?: Script;
  /** For a step that can take more than two minutes. */
  seconds?: number;
}

export interface Change<Saved> extends Step {
  /** What undo will need. It reaches the ledger before the script runs, so the script may never have run. */
  saved: Saved;
}

/**
 * Undo goes stage by stage, and within a stage from the newest entry to the oldest. It observes anew at each but the
 * last, whose kinds must undo without looking.
 */
export const UNDO_STAGE = { services: 10, processes: 20, mounts: 30, usual: 50, resumed: 70, directories: 90 } as const;

/** One kind of thing on a machine that can be changed and put back. Only `observe` does I/O. */
export interface Kind<Want, Found, Saved> {
  /** Stored in ledgers, with `saved`: neither may change incompatibly. */
  name: string;
  saved: z.ZodType<Saved>;
  undoStage?: number;
  /** It can come back until the usual stage has removed its cause, so a rerun before then undoes it again. */
  recurs?: true;
  /** A file of its owner sets it at each boot, so the ledger keeps it until that file has been rewritten. */
  setAtBoot?: true;
  observe(machine: Machine, id: string, wantOrSaved: { want?: Want; saved?: Saved }): Promise<Found>;
  /** Nothing when all is well. */
  change(id: string, want: Want, found: Found, saved: Saved | undefined, facts: Facts): Change<Saved> | undefined;
  /** Whether `want` would fight what another owner of the same thing has saved. */
  conflicts?(want: Want, saved: Saved): boolean;
  undo(id: string, found: Found, saved: Saved, facts: Facts): Step | undefined;
}

export type AnyKind = Kind<unknown, unknown, unknown>;

/** One thing in the state that we want it in. */
export interface Item {
  kind: AnyKind;
  id: string;
  want: unknown;
}

export function item<Want, Found, Saved>(kind: Kind<Want, Found, Saved>, id: string, want: Want): Item {
  return { kind, id, want };
}
