// When each resource of a run was at work, read from Pulumi's own output as it appears.
import { setTimeout as sleep } from "node:timers/promises";
import type { Background } from "../lab/harness";
import { orThrow } from "../lab/harness/process";

export interface Line {
  seconds: number;
  text: string;
}

const STEP = /k3s:(\w+) (\S+) (?:creat|updat|delet|refresh)(ing|ed)\b/;
const PROGRESS = /\[([\w.-]+)\] (?!note:)(.*)/;

/** The lines of a command that must succeed, each with the time since its start. */
export async function timedLines(run: Background): Promise<Line[]> {
  const [began, lines] = [performance.now(), [] as Line[]];
  for (let [ended, read] = [false, 0]; !ended;) {
    ended = await Promise.race([run.finished.then(() => true), sleep(20, false)]);
    const fresh = run.output().slice(read).split("\n").slice(0, -1);
    read += fresh.reduce((length, text) => length + text.length + 1, 0);
    lines.push(...fresh.map((text) => ({ seconds: (performance.now() - began) / 1000, text })));
  }
  await orThrow("the watched command", run.finished);
  return lines;
}

/** For the cluster and each node, what it did, in order: "2.1–2.6 Claim", "4.0 sending k3s". */
export function timelineOf(lines: Line[]): Record<string, string[]> {
  const events = new Map<string, { node: string; what: string; from: number; to?: number }>();
  // Pulumi repeats the messages at the end.
  const end = lines.findIndex(({ text }) => text.startsWith("Diagnostics:"));
  for (const { seconds, text } of end < 0 ? lines : lines.slice(0, end)) {
    const [, type, name, tense] = STEP.exec(text) ?? [];
    const [, speaker, said] = PROGRESS.exec(text) ?? [];
    const [node, what] = said ? [speaker, said.trim()] : [name?.replace(/^k3s-?/, "") || "cluster", type];
    if (!what) continue;
    const event = events.get(`${node} ${what}`) ?? { node, what, from: seconds };
    events.set(`${node} ${what}`, !said && tense === "ed" ? { ...event, to: seconds } : event);
  }
  const byNode = [...Map.groupBy(events.values(), ({ node }) => node)];
  const shown = ({ what, from, to }) => `${from.toFixed(1)}${to === undefined ? "" : `–${to.toFixed(1)}`} ${what}`;
  return Object.fromEntries(byNode.map(([node, own]) => [node, own.map(shown)]));
}
