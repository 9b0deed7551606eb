// Comes before every addon, so it knows of those too that were installed by a run that later failed.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({
  /** What needs care before it is removed. */
  guarded: z.array(z.string()),
  /** What is in the config, but would stay in the cluster if it were removed there. */
  unguarded: z.array(z.string()),
});

/** What has left the config, each with a random id that tells one removal from the next. */
const results = z.object({ departures: z.record(z.string(), z.string()) });

export type RecordInputs = z.output<typeof inputs>;
export type RecordResults = z.output<typeof results>;

export function departuresAfter(now: RecordInputs, previous?: RecordInputs & RecordResults): Record<string, string> {
  const fresh = (previous?.guarded ?? []).map((name): [string, string] => [name, randomUUID()]);
  const present = [...now.guarded, ...now.unguarded];
  const all = [...Object.entries(previous?.departures ?? {}), ...fresh];
  return Object.fromEntries(all.filter(([name]) => !present.includes(name)));
}

export const recordProvider = defineProvider<RecordInputs, RecordResults>({
  inputs,
  results,
  apply: (now, _context, previous) => Promise.resolve({ departures: departuresAfter(now, previous) }),
});
