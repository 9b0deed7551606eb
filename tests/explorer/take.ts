// Taking one step: what it does on the ground, what it means for the model, and the invariants after it.
import { isDeepStrictEqual } from "node:util";
import { minorOf } from "../../config/version";
import { EXAMPLE_FILE } from "./edits";
import type { Ground, Run, RunOptions } from "./ground";
import { greenIsTrue, noSecretInClear, runDidNoHarm } from "./invariants";
import type { Model } from "./model";
import { isPaused, remember } from "./model";
import { operate } from "./operate";
import type { Label, NodeName, Outcome, Step, Verb } from "./steps";
import { isOperation } from "./steps";

const MISTAKES = /The configuration has/;

/** A resource of the whole cluster names all of its nodes. */
function namedBy(labels: Label[] | undefined, all: NodeName[]): NodeName[] {
  return labels?.flatMap((label) => /k3s-(\w+)/.exec(label)?.[1] ?? all) ?? all;
}

/** Whether the cluster has a majority of its servers' data left, without these nodes. */
function survivesWithout({ sight, identity }: Model, gone: NodeName[]): boolean {
  const holders = Object.keys(sight.machines).filter((name) => sight.machines[name].data?.identity === identity);
  const members = sight.members ?? holders;
  return members.filter((name) => holders.includes(name) && !gone.includes(name)).length > members.length / 2;
}

/** A server that is in neither the state nor the stack file outlives a whole `destroy`. Only its user knows of it. */
async function wipeForgottenServers(model: Model, ground: Ground): Promise<void> {
  const servers = [...model.forgotten].filter((name) => model.sight.machines[name].data);
  const unlisted = servers.filter((name) => !model.listed.includes(name));
  for (const name of unlisted) await ground.act(name, { what: "wipe", keepsHostKey: true });
  if (unlisted.length > 0) remember(model, await ground.look());
}

/** Runs a verb on the model's stack file, and checks the invariants. */
export async function runVerb(model: Model, ground: Ground, verb: Verb, options: RunOptions = {}): Promise<Run> {
  const all = Object.keys(model.sight.machines);
  const named = verb === "destroy" ? namedBy(options.target, all) : [];
  for (const name of [...named, ...all.filter((each) => !model.listed.includes(each))]) model.givenUp.add(name);
  if (model.config.removal?.keepData) for (const name of all) model.keepingData.add(name);

  await ground.configure(model.config);
  const run = await ground.run(verb, options);
  const now = await ground.look();
  model.diary.push(
    `${verb} ${JSON.stringify(options)} on ${JSON.stringify(model.config)}`,
    run.log,
    [...new Set(run.error.split("\n"))].join("\n") || "ok",
  );

  const destroyed = named.filter((name) => !now.machines[name].data || !now.machines[name].running);
  if (destroyed.length > 0 && !survivesWithout(model, destroyed)) model.isBeyondRepair = true;
  if (verb === "destroy" && Object.values(now.machines).every(({ data }) => !data) && model.isBeyondRepair)
    model.identity = undefined;
  runDidNoHarm(model, now, run, options.fault, { destroys: verb === "destroy" });
  const state = await ground.exportState();
  model.states.push(state);
  noSecretInClear("the state", state);
  remember(model, now);

  const isWhole = !options.target && !options.exclude && !options.targetReplace;
  const wasKilled = run.struck && options.fault.how === "kill";
  if ((wasKilled && !isWhole) || (verb === "destroy" && !run.ok)) model.needsRefresh = true;
  if (run.ok && isWhole && verb === "destroy") await wipeForgottenServers(model, ground);
  if (run.ok && isWhole && verb === "up") model.deployed = model.config;
  if (run.ok && isWhole && (verb !== "up" || options.refresh)) model.needsRefresh = false;
  model.isAsWritten = run.ok && isWhole && verb === "up" && !model.needsRefresh;
  if (model.isAsWritten) {
    await greenIsTrue(model, ground);
    model.isBeyondRepair = false;
    model.isChangedByHand &&= model.listed.some((name) => isPaused(model.config, name));
    for (const name of model.listed) {
      if (isPaused(model.config, name)) continue;
      model.givenUp.delete(name);
      model.withoutUnit.delete(name);
      model.forgotten.delete(name);
    }
  }
  return run;
}

/** With the Roster gone from the state and only blank machines listed, nothing can tell of the cluster. */
function isAnotherStack({ identity, listed, sight }: Model, resources: Label[]): boolean {
  const isBlank = (name: NodeName) => !sight.machines[name].data && sight.machines[name].service === "absent";
  return identity !== undefined && !resources.includes("Roster k3s") && listed.every(isBlank);
}

async function editAndRun(model: Model, ground: Ground, step: Extract<Step, { do: Verb }>): Promise<Outcome> {
  const { edits = [], flags = {}, fault } = step;
  const labels = [flags.target, flags.exclude, flags.replace, flags.targetReplace].flat().filter(Boolean);
  const known = await ground.resources();
  if (!labels.every((label) => known.includes(label))) return { result: "skipped" };

  const { config, earlier } = model;
  if (edits === "revert") model.config = earlier ?? config;
  else model.edit(edits);
  if (isAnotherStack(model, known)) {
    model.config = config;
    return { result: "skipped" };
  }
  if (!isDeepStrictEqual(model.config, config)) model.earlier = config;
  const { ok, error, struck } = await runVerb(model, ground, step.do, { ...flags, fault });
  // Nobody goes on with a file that is refused as such.
  if (MISTAKES.test(error)) Object.assign(model, { config, earlier });
  return { result: ok ? "ok" : "failed", ...(error && { error }), ...(fault && { struck }) };
}

async function editState(model: Model, ground: Ground, step: Step): Promise<Outcome> {
  if (step.do === "stack import") await ground.importState(model.states.at(-1 - step.back) ?? model.states[0]);
  if (step.do === "state taint" || step.do === "state delete") {
    if (!(await ground.resources()).includes(step.label)) return { result: "skipped" };
    if (!(await ground.editState(step.do === "state taint" ? "taint" : "delete", step.label)))
      return { result: "failed" };
  }
  if (step.do === "state taint") return { result: "ok" };
  [model.needsRefresh, model.isAsWritten] = [true, false];
  const known = await ground.resources();
  for (const name of Object.keys(model.sight.machines)) {
    if (!known.includes(`Claim k3s-${name}`) && (await ground.differences(name)).length > 0) model.forgotten.add(name);
  }
  return { result: "ok" };
}

async function byHand(model: Model, ground: Ground, step: Extract<Step, { do: "by hand" }>): Promise<Outcome> {
  const { do: _byHand, node, ...deed } = step;
  const { service } = model.sight.machines[node];
  if (service === "absent" || ("path" in deed && (await ground.read(node, deed.path)) === undefined))
    return { result: "skipped" };
  if (deed.what === "wipe" && !survivesWithout(model, [node])) model.isBeyondRepair = true;
  if (deed.what === "delete" && deed.path.endsWith(".service")) model.withoutUnit.add(node);
  await ground.act(node, deed);
  if ("path" in deed && deed.path === EXAMPLE_FILE && deed.what !== "delete")
    model.editedExamples.set(node, await ground.read(node, deed.path));
  if (deed.what !== "reboot") [model.needsRefresh, model.isChangedByHand, model.isAsWritten] = [true, true, false];
  if (deed.what === "binary" && minorOf(deed.version) < model.minors.get(node)) model.takenBack.add(node);
  remember(model, await ground.look());
  return { result: "ok" };
}

export function take(model: Model, ground: Ground, step: Step): Promise<Outcome> {
  model.diary.push(`\n## ${JSON.stringify(step)}`);
  if (isOperation(step)) return operate(model, ground, step);
  if (step.do === "by hand") return byHand(model, ground, step);
  if (step.do === "up" || step.do === "refresh" || step.do === "destroy") return editAndRun(model, ground, step);
  return editState(model, ground, step);
}
