// Starting k3s, and saying why when it does not come up.
import type { Role } from "../../../config/flags";
import { Failure, indent } from "../../common/report";
import { waitUntil } from "../../common/wait";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { servicesOf } from "../os/services";
import { serviceOf } from "./paths";

/** k3s exits now and then while the others are still starting, so one exit proves nothing. */
const MOST_RESTARTS = 3;
const MOST_REFUSALS = 3;
const QUIET_MS = 5000;

/** Log lines that k3s repeats for ever, or exits with, and what the user can do. */
const KNOWN_CAUSES: [RegExp, string][] = [
  [/Node password rejected/, "The cluster knows another machine by this name. Delete that Node, or rename this one."],
  [/not authorized|different token/, "The token is not the cluster's. Check k3s:token."],
  [/critical configuration/, "The servers disagree on a flag. Apply that change first, and add this server after."],
  [/duplicate node name/, "etcd has a member by this name. Delete that Node, or rename this one."],
  [/flag provided but not defined/, "This k3s release does not know that flag. Remove it from the stack file."],
];

export function relevantLines(journal: string): string[] {
  const all = journal.split("\n").filter((line) => line.trim());
  const troubled = all.filter(
    (line) => /error|fatal|fail|rejected|panic|^[EF]\d{4} /i.test(line) && !/modprobe/.test(line),
  );
  const latestOfEach = new Map((troubled.length > 0 ? troubled : all).map((line) => [line.replace(/\d+/g, ""), line]));
  return [...latestOfEach.values()].slice(-8).map((line) => line.slice(0, 400));
}

export interface Started {
  /** In milliseconds, by the machine's own clock. */
  since: number;
  /** The journal's relevant lines since the start, and what to do. */
  explain: () => Promise<string>;
}

/** Restarts k3s and waits until it says that it is up. `whileStopped` runs in between. */
export async function restartService(
  machine: Machine,
  role: Role,
  seconds: number,
  whileStopped?: Script,
): Promise<Started> {
  const [services, service] = [servicesOf(machine.facts), serviceOf(role)];
  const restart = lines(services.reset(service), whileStopped, sh`date +%s.%6N`, services.start(service));
  const since = (await machine.run("starting k3s", restart, 300)).trim().split("\n").at(-1) ?? "";
  const log = services.log(service, since);
  const began = Date.now();
  const journal = async (): Promise<string> => (await machine.attempt("reading the journal", log.script)).stdout;
  const explain = async (): Promise<string> => {
    const text = await journal();
    const advice = KNOWN_CAUSES.find(([sign]) => sign.test(text))?.[1];
    return `${indent(relevantLines(text).join("\n") || "(the journal is empty)")}\n${advice ? `${advice} ` : ""}The whole log: ${log.command}`;
  };
  const refusals = async (): Promise<number> =>
    (await journal()).split("\n").filter((line) => KNOWN_CAUSES.some(([sign]) => sign.test(line))).length;

  await waitUntil({ node: machine.name, what: "k3s to start", seconds, explain }, async () => {
    const { running, restarts } = await services.status(machine, service);
    if (running) return undefined;
    if (restarts >= MOST_RESTARTS || (Date.now() - began > QUIET_MS && (await refusals()) >= MOST_REFUSALS)) {
      throw new Failure(`${machine.name}: k3s fails to start:\n${await explain()}`);
    }
    return restarts > 0 ? `it has exited ${restarts} times` : "it is still starting";
  });
  return { explain, since: Number(since) * 1000 };
}
