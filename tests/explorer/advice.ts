// A user who does what the messages say, and nothing else.
import { FIXED } from "./edits";
import type { Ground, RunOptions } from "./ground";
import { Violation } from "./invariants";
import type { Model } from "./model";
import { valueAt } from "./model";
import type { Outcome, Verb } from "./steps";
import { runVerb } from "./take";

interface User {
  model: Model;
  ground: Ground;
  /** For the next try. */
  options: RunOptions;
}

/** Gives false if the advice cannot be taken, or has been. */
type Response = (user: User, ...captured: string[]) => unknown;

function change({ model }: User, key: string, value: unknown): boolean {
  if ((valueAt(model.config, key) ?? null) === value) return false;
  model.edit([[key, value]]);
  return true;
}

function setVersion(user: User, version: string): boolean {
  const unpinned = user.model.listed.map((name) => change(user, `nodes.${name}.version`, null));
  return change(user, "version", version) || unpinned.includes(true);
}

/** In order of preference. */
const ADVICE: [RegExp, Response][] = [
  [/k3s:upgrade.gate to pass/, (user) => change(user, "upgrade.gate", null)],
  [
    /k3s:(\S+) is fixed when the cluster is created. Put it back to ([^\s,]+)/,
    (user, key, value) => {
      if (key === "datastore") return change(user, "datastore.type", value);
      const keys = FIXED.map((each) => each.key).filter((each) => each.split(".")[0] === key.split(".")[0]);
      return keys.map((each) => change(user, each, null)).includes(true);
    },
  ],
  [/(\w+) cannot change its role in place/, (user, name) => change(user, `nodes.${name}.role`, "agent")],
  [/set k3s:version to (v[\w.+]*\d)/, setVersion],
  [/(v\S+) cannot go back to/, setVersion],
  [/(v\S+) to \S+ skips a minor release/, setVersion],
  [
    /(\w+): .*Set k3s:token to the one in (\S+)/,
    async (user, name, path) => change(user, "token", /([\w-]+)"?\s*$/.exec(await user.ground.read(name, path))[1]),
  ],
  [
    /pin it as k3s:nodes.(\w+).ssh.hostKey/,
    (user, name) => {
      user.options.refresh = false;
      return change(user, `nodes.${name}.ssh.hostKey`, user.model.sight.machines[name].hostKey);
    },
  ],
  [/run `pulumi up` once without --refresh/, ({ options }) => Boolean(options.refresh) && !(options.refresh = false)],
  [/Run `pulumi up --refresh`/i, ({ options }) => !options.refresh && (options.refresh = true)],
  [/set k3s:adopt/, (user) => change(user, "adopt", true)],
  [/Keep k3s:adopt/, (user) => change(user, "adopt", true)],
  [
    /start over with `pulumi destroy`/,
    async ({ model, ground }) => {
      if (!model.isBeyondRepair) throw new Violation("the user is told to start over, but did not destroy the cluster");
      await destroy(model, ground);
    },
  ],
];

async function follow(user: User, error: string): Promise<boolean> {
  for (const [pattern, respond] of ADVICE) {
    const found = pattern.exec(error);
    if (found && (await respond(user, ...found.slice(1))) !== false) return true;
  }
  return false;
}

/** The message without what differs between two failures of one kind. */
const gistOf = (error: string) =>
  error
    .split("\n")[0]
    .replace(/\b(cp|w)\d\b|[\d.]+\d|v1\S+/g, "_")
    .slice(0, 110);

const MOST_TRIES = 8;

async function insist(model: Model, ground: Ground, verb: Verb, outcomes: Outcome[]): Promise<void> {
  let options: RunOptions = {};
  let last = "";
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const refresh = options.refresh ?? (verb === "up" && model.needsRefresh);
    const { ok, error } = await runVerb(model, ground, verb, { skipPreview: true, refresh });
    outcomes.push(ok ? { result: "ok" } : { result: "failed", error });
    if (ok && !model.needsRefresh) return;
    options = { refresh };
    const isAdvised = !ok && (await follow({ model, ground, options }, error));
    if (!isAdvised) options = {};
    // With no advice, the manual says to run the same command again.
    if (!ok && !isAdvised && gistOf(error) === gistOf(last)) break;
    last = error;
  }
  throw new Violation(`no way on from ${verb}: ${gistOf(last)}`, last);
}

export async function converge(model: Model, ground: Ground): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  await insist(model, ground, "up", outcomes);
  return outcomes;
}

export async function destroy(model: Model, ground: Ground): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  await insist(model, ground, "destroy", outcomes);
  return outcomes;
}
