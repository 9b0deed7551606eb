// Something that a machine must have, and that we cannot give it. Its lack is drift, and fails the items after it.
import * as z from "zod";
import { sh } from "../ssh/shell";
import type { Item, Kind } from "./kind";
import { item } from "./kind";

export const prerequisiteKind: Kind<{ advice: string }, null, null> = {
  name: "prerequisite",
  saved: z.null(),
  observe: () => Promise.resolve(null),
  change: (what, { advice }) => ({ what, saved: null, script: sh`printf '%s\n' ${advice} >&2; exit 1` }),
  undo: () => undefined,
};

export function unmetPrerequisite(what: string, advice: string): Item {
  return item(prerequisiteKind, what, { advice });
}
