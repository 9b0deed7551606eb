// Pulumi saves nothing of a step that is killed, so a revert of its edit has no diff. The Roster, which is saved before
// any node is touched, therefore numbers the edits, and each resource after it keeps the number that it last got through.
// One that is behind at the start of a run is updated. The numbers are inputs that `diff` ignores: the engine saves
// those with no update.
import * as z from "zod";
import { restoreRequest } from "../procedures/restore-request";
import { runOf } from "../procedures/run";
import { UNKNOWN } from "./sdk-internals";

type Bag = Record<string, unknown>;

/** On the Roster: from the program a hash for each topic, and in the state the record below. */
const EDITS_KEY = "__edits";
/** On the resources after it. */
export const REVISION_KEY = "__revision";
/** The revision of a resource that was created in a run without the Roster. Its create may have failed halfway. */
export const UNNUMBERED = 0;

/** What a revision is counted for: one node's preparation or k3s, the token, or any of these. */
export const topics = {
  prep: (node: string): string => `prep ${node}`,
  k3s: (node: string): string => `k3s ${node}`,
  token: "token",
  any: "any",
};

export interface Followed {
  cluster: string;
  topic: string;
  /** Tells apart the resources that follow one topic. */
  type: string;
}

const record = z.record(z.string(), z.object({ hash: z.string(), revision: z.number() }));

/** A revision is never used twice, even for a node that is removed and comes back. */
function numbered(before: z.output<typeof record>, hashes: Record<string, string>): z.output<typeof record> {
  const next = Math.max(0, ...Object.values(before).map(({ revision }) => revision)) + 1;
  // A restore changes every node with no edit, and can be cut off like one.
  const isRestore = restoreRequest() !== undefined;
  const entries = Object.entries(hashes).map(([topic, hash]) => {
    const revision = before[topic]?.hash === hash && !isRestore ? before[topic].revision : next;
    return [topic, { hash, revision }] as const;
  });
  return Object.fromEntries(entries);
}

/** For the Roster's `check`. Gives the input to store. */
export function recordEdits(olds: Bag, news: Bag): Bag {
  const before = record.safeParse(olds[EDITS_KEY]).data ?? {};
  const hashes = z.record(z.string(), z.string()).safeParse(news[EDITS_KEY]).data;
  const now = hashes && numbered(before, hashes);
  runOf(news as { cluster: string }).revisions = { before, now };
  return { [EDITS_KEY]: now ?? UNKNOWN };
}

const keyOf = ({ topic, type }: Followed): string => `${type} ${topic}`;

/** For the `check` of a resource after the Roster. Gives the revision to store. */
export function noteRevision(olds: Bag, followed?: Followed): unknown {
  if (!followed) return undefined;
  const { revisions, behind } = runOf(followed);
  // A run that leaves the Roster out numbers nothing.
  if (!revisions) return Object.keys(olds).length === 0 ? UNNUMBERED : olds[REVISION_KEY];
  // With no record, as in an earlier release's state, nothing is known to be unfinished.
  const isRecorded = Object.keys(revisions.before).length > 0 && Object.keys(olds).length > 0;
  if (isRecorded && olds[REVISION_KEY] !== revisions.before[followed.topic]?.revision) behind.add(keyOf(followed));
  return revisions.now ? revisions.now[followed.topic]?.revision : UNKNOWN;
}

/** Whether the last run that edited the resource's topic ended before it got through the resource. */
export function isBehind(followed?: Followed): boolean {
  return followed !== undefined && runOf(followed).behind.has(keyOf(followed));
}
