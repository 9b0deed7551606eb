// Starting k3s, and saying why when it does not come up.
import type { Role } from "../../../config/flags";
import { Failure, indent } from "../../common/report";
import { waitUntil } from "../../common/wait";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { servicesOf } from "../os/services";
import { containerdCause, containerdLogOf, lastWords, relevantLines } from "./journal";
import { serviceOf } from "./paths";

/** k3s exits now and then while the others are still starting, so one exit proves nothing. */
const MOST_RESTARTS = 3;
const MOST_REFUSALS = 3;
const QUIET_MS = 5000;

/** Log lines that k3s repeats for ever, or exits with, and what the user can do. */
const KNOWN_CAUSES: [RegExp, string][] = [
  [/Node password rejected/, "The cluster knows another machine by this name. Delete that Node, or rename this one."],
  [/not authorized/, "The token is not the cluster's. Check k3s:token."],
  [
    /different token/,
    "The token is not the cluster's. Check k3s:token against server/token in this server's data directory. " +
      "An external database that an earlier cluster has used needs that cluster's token, or must be emptied.",
  ],
  [
    /Failed to ping database connection.*(password authentication failed|Access denied for user)/,
    "The database refuses the login. Check the user and the password in k3s:datastore.endpoint.",
  ],
  [/critical configuration/, "The servers disagree on a flag. Apply that change first, and add this server after."],
  [/duplicate node name/, "etcd has a member by this name. Delete that Node, or rename this one."],
  [/flag provided but not defined/, "This k3s release does not know that flag. Remove it from the stack file."],
];

/** Enough to reach back past a whole start, which k3s begins again a few seconds after it exits. */
const EXPLAINING_LINES = 5000;

function knownIn(journal: string): string[] {
  return journal.split("\n").filter((line) => KNOWN_CAUSES.some(([sign]) => sign.test(line)));
}

async function causeIn(machine: Machine, journal: string): Promise<string[]> {
  const known = knownIn(journal);
  const [exits, file] = [lastWords(journal), containerdLogOf(journal)];
  if (exits.length === 0) return relevantLines(known.length >= MOST_REFUSALS ? known.join("\n") : journal);
  const cause = file && containerdCause(await machine.ask("reading containerd's log", sh`tail -n 200 ${file}`));
  return cause ? [...exits, `${file}: ${cause}`] : exits;
}

async function journalOf(machine: Machine, role: Role, since: string, count?: number): Promise<string> {
  const { script } = servicesOf(machine.facts).log(serviceOf(role), since, count);
  return (await machine.attempt("reading the journal", script)).stdout;
}

/** The log's relevant lines and what to do. `since` is in seconds, by the machine's own clock. */
export async function explainStart(machine: Machine, role: Role, since: string): Promise<string> {
  const shown = (await causeIn(machine, await journalOf(machine, role, since, EXPLAINING_LINES))).join("\n");
  const advice = KNOWN_CAUSES.find(([sign]) => sign.test(shown))?.[1];
  const whole = `The whole log: ${servicesOf(machine.facts).log(serviceOf(role), since).command}`;
  return `${indent(shown || "(the log is empty)")}\n${advice ? `${advice} ` : ""}${whole}`;
}

export interface Started {
  /** In milliseconds, by the machine's own clock. */
  since: number;
  /** The journal's relevant lines since the start, and what to do. */
  explain: () => Promise<string>;
}

interface Restart {
  /** Runs between the stop and the start. */
  whileStopped?: Script;
  /** Whether a k3s that is slow to say that it is up has got as far as it can for now. */
  isFarEnough?: () => Promise<boolean>;
}

/** Stops k3s and starts it, without waiting. Gives the time of the start, for `explainStart`. */
export async function startService(machine: Machine, role: Role, step: string, whileStopped?: Script): Promise<string> {
  const [services, service] = [servicesOf(machine.facts), serviceOf(role)];
  const restart = lines(services.reset(service), whileStopped, sh`date +%s.%N`, services.start(service));
  const clock = (await machine.run(step, restart, 300)).trim().split("\n").at(-1) ?? "";
  // Some builds of BusyBox have no %N.
  return /^\d+(\.\d{6})?/.exec(clock)?.[0] ?? "";
}

/** Restarts k3s and waits until it says that it is up. */
export async function restartService(
  machine: Machine,
  role: Role,
  seconds: number,
  { whileStopped, isFarEnough }: Restart = {},
): Promise<Started> {
  const [services, service] = [servicesOf(machine.facts), serviceOf(role)];
  const since = await startService(machine, role, "starting k3s", whileStopped);
  const began = Date.now();
  const explain = (): Promise<string> => explainStart(machine, role, since);
  const refusals = async (): Promise<number> => knownIn(await journalOf(machine, role, since)).length;

  await waitUntil({ node: machine.name, what: "k3s to start", seconds, isCheap: true, explain }, async () => {
    const { running, restarts } = await services.status(machine, service);
    if (running) return undefined;
    const isSlow = Date.now() - began > QUIET_MS;
    if (restarts >= MOST_RESTARTS || (isSlow && (await refusals()) >= MOST_REFUSALS)) {
      throw new Failure(`${machine.name}: k3s fails to start:\n${await explain()}`);
    }
    if (isSlow && restarts === 0 && (await isFarEnough?.())) return undefined;
    return restarts > 0 ? `it has exited ${restarts} times` : "it is still starting";
  });
  return { explain, since: Number(since) * 1000 };
}
