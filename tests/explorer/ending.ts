// The end of every sequence: with only what the messages say, `up` converges and `destroy` restores the machines.
import type { User } from "./advice";
import { follow } from "./advice";
import type { Ground } from "./ground";
import { isRestored, Violation } from "./invariants";
import type { Model } from "./model";
import { MACHINES, remember } from "./model";
import type { Outcome, Verb } from "./steps";
import { runVerb } from "./take";

const MOST_TRIES = 10;

/** The message without what differs between two failures of one kind. */
function gistOf(error: string): string {
  const [first] = error.split("\n");
  return first
    .replace(/ssh-ed25519 \S+|\S*\d\S*/g, (word) => (word.includes("k3s") && !word.startsWith("v1") ? word : "_"))
    .slice(0, 110);
}

async function insist(model: Model, ground: Ground, verb: Verb): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const user: User = { model, ground, verb, tried: new Set() };
  let unadvised: string | undefined;
  while (outcomes.length < MOST_TRIES) {
    const refresh = user.refresh ?? (verb === "up" && model.needsRefresh);
    const { ok, error } = await runVerb(model, ground, verb, { skipPreview: true, refresh, env: user.env });
    outcomes.push(ok ? { result: "ok" } : { result: "failed", error });
    if (ok && !model.needsRefresh && !user.postponed) return outcomes;
    if (ok) {
      model.config = user.postponed ?? model.config;
      user.refresh = user.postponed = undefined;
      continue;
    }
    user.refresh = refresh;
    // Whoever has destroyed the cluster's data by hand or by name has only this left, or a snapshot.
    if (verb === "up" && model.isBeyondRepair) {
      await insist(model, ground, "destroy");
      const leftAlone = MACHINES.filter((name) => model.diary.some((text) => text?.includes(`${name} was set up by`)));
      for (const name of new Set([...model.forgotten, ...model.keepingData, ...leftAlone]))
        await ground.act(name, { what: "wipe", keepsHostKey: true });
      remember(model, await ground.look());
      model.isBeyondRepair = false;
      continue;
    }
    if (await follow(user, error)) {
      unadvised = undefined;
      continue;
    }
    // With no advice, the manual says to run the same command again.
    if (gistOf(error) === unadvised) break;
    unadvised = gistOf(error);
  }
  const { error = "" } = outcomes.findLast(({ result }) => result === "failed") ?? {};
  throw new Violation(`no way on from ${verb}: ${gistOf(error)}`, [...new Set(error.split("\n"))].join("\n"));
}

export async function end(model: Model, ground: Ground): Promise<Outcome[]> {
  model.diary.push("\n## the ending");
  const outcomes = await insist(model, ground, "up");
  // The manual's way to let go of a cluster that is guarded.
  if (model.config.protect || model.config.adopt) {
    model.edit([
      ["protect", null],
      ["removal.destroyAdopted", true],
    ]);
    model.edit(model.listed.flatMap((name) => ["paused", "maintenance"].map((key) => [`nodes.${name}.${key}`, null])));
    outcomes.push(...(await insist(model, ground, "up")));
  }
  outcomes.push(...(await insist(model, ground, "destroy")));
  for (const name of MACHINES) if (!model.forgotten.has(name)) await isRestored(model, ground, name);
  return outcomes;
}
