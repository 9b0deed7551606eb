// Something remembered on the machine that changes nothing there.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Item, Kind } from "./kind";
import { item, UNDO_STAGE } from "./kind";
import type { Ledger } from "./ledger";

export const memoKind: Kind<unknown, null, unknown> = {
  name: "memo",
  saved: z.unknown(),
  // Last, so that a machine stays claimed until all else is undone.
  undoStage: UNDO_STAGE.directories,
  observe: () => Promise.resolve(null),
  change: (id, want, _found, saved) => (isDeepStrictEqual(want, saved) ? undefined : { what: id, saved: want }),
  undo: () => undefined,
};

export interface Memo<T> {
  set(value: T): Item;
  read(ledger: Ledger): T | undefined;
}

export function memo<T>(id: string, schema: z.ZodType<T>): Memo<T> {
  return {
    set: (value) => item(memoKind, id, value),
    read: (ledger) => schema.optional().parse(ledger.saved(memoKind).get(id)),
  };
}
