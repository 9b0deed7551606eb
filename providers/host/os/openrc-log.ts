// k3s's log under OpenRC: a plain file, in which only k3s's own lines have a time.
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import type { LogRange } from "./service-manager";

export const logOf = (name: string): string => `/var/log/${name}.log`;

const MARK = "OpenRC starts k3s";
/** Prints the line that comes before each start. */
export const MARK_START = sh`date -u ${`+time="%Y-%m-%dT%H:%M:%SZ" ${MARK}`}`;

/** An agent says that it is up only to systemd. Just before, it has found its Node and labelled it. */
const SIGNS_OF_LIFE = ["is up and running", "labels have been set successfully", "labels have already set"];

/** With the flag `log`, k3s writes elsewhere. It then counts as up at once, as it does under systemd. */
export function hasComeUp(name: string): Script {
  const patterns = [MARK, ...SIGNS_OF_LIFE].flatMap((text) => ["-e", text]);
  return sh`! grep -asF ${patterns} ${logOf(name)} | tail -n 1 | grep -qF ${MARK} ||
  grep -qsE '^log: "?[^"]' /etc/rancher/k3s/config.yaml`;
}

/** Of the last lines, those from the first start since a Unix time. Without a start among them, all. */
export function logSince(name: string, since: number, count: number): Script {
  const stamp = `time="${new Date(since * 1000).toISOString().slice(0, 19)}`;
  const program = `/${MARK}/ { marked = 1; if ($1 >= since) shown = 1 }
shown { print } !marked { all = all $0 "\\n" } END { if (!marked) printf "%s", all }`;
  return sh`tail -n ${count} ${logOf(name)} | awk -v ${`since=${stamp}`} ${program}`;
}

/** The machine's clock: a Unix time, and its zone as `+0100`. */
export interface Clock {
  now: number;
  zone: string;
}

/** Kubernetes's own lines have neither a year nor a zone. */
function timeOf(line: string, { now, zone }: Clock): number | undefined {
  const full = /^time="([^"]+)"/.exec(line)?.[1];
  if (full) return Date.parse(full) / 1000;
  const [, month, day, time] = /^[IWEF](\d\d)(\d\d) (\d\d:\d\d:\d\d)/.exec(line) ?? [];
  if (!time) return undefined;
  const year = new Date(now * 1000).getUTCFullYear();
  const times = [year + 1, year, year - 1].map((one) => Date.parse(`${one}-${month}-${day}T${time}${zone}`) / 1000);
  return times.find((one) => one <= now + 86_400);
}

export function linesSince(text: string, since: number, clock: Clock): string {
  const all = text.split("\n");
  const first = all.findIndex((line) => (timeOf(line, clock) ?? -Infinity) >= since);
  return first < 0 ? "" : all.slice(first).join("\n");
}

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** Prints it as a Unix time. BusyBox's date knows no words, such as yesterday. */
function startOf(since: string): Script {
  const daysAgo = ["today", "yesterday"].indexOf(since);
  if (daysAgo >= 0) return sh`echo $(($(date -d 00:00 +%s) - ${daysAgo * 86_400}))`;
  if (!/^(\d+[smhdw])+$/.test(since)) return sh`date -d ${since} +%s`;
  const parts = [...since.matchAll(/(\d+)(\w)/g)].map(([, count, unit = ""]) => Number(count) * (SECONDS[unit] ?? 0));
  return sh`echo $(($(date +%s) - ${parts.reduce((sum, part) => sum + part)}))`;
}

/** The cursor is the file's size. A file that is smaller than that has been rotated. */
export async function readLog(
  machine: Machine,
  name: string,
  { since, lines: count, after }: LogRange,
): Promise<{ text: string; cursor?: string }> {
  const log = logOf(name);
  const from = Number(after ?? 0);
  const read = sh`size=$(stat -c %s ${log} 2>/dev/null) || size=0
date "+$size %s %z"
${since ? startOf(since) : sh`echo 0`}
from=${from}
{
  if ${after === undefined ? sh`:` : sh`[ "$size" -lt "$from" ]`}; then tail -c +$((from + 1)) ${log}.1 || :; from=0; fi
  tail -c +$((from + 1)) ${log} | head -c $((size - from))
} 2>/dev/null | ${count ? sh`tail -n ${count}` : sh`cat`}`;
  const [header = "", start, ...rest] = (await machine.run("reading the log", read)).split("\n");
  const [cursor, now, zone = ""] = header.split(" ");
  const text = rest.join("\n");
  return { text: since ? linesSince(text, Number(start), { now: Number(now), zone }) : text, cursor };
}
