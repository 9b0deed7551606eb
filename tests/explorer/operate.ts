// Taking a step that is a rolling command, and what must hold after it.
import { FAILING_GATE } from "./edits";
import type { Ground, Run } from "./ground";
import { demand, runDidNoHarm } from "./invariants";
import type { Model } from "./model";
import { isPaused, remember } from "./model";
import type { Fault, NodeName, Operation, Outcome } from "./steps";

/** The nodes that are meant and not paused, in a cluster that is as its stack file says. */
function chosenBy({ config, listed }: Model, { of = [] }: Operation): NodeName[] {
  const namesOf = (name: NodeName) => [name, config.nodes[name].role, ...(config.nodes[name].groups ?? [])];
  const isMeant = (name: NodeName) => of.length === 0 || namesOf(name).some((each) => of.includes(each));
  return listed.filter((name) => isMeant(name) && !isPaused(config, name));
}

/** Whether the command has no reason to refuse. */
function isBoundToWork({ config, listed, isAsWritten, sight }: Model, { of = [] }: Operation): boolean {
  const known = [...listed, "server", "agent", ...Object.keys(config.groups ?? {})];
  const isWhole = listed.every((name) => !isPaused(config, name)) && sight.nodes.every(({ ready }) => ready);
  const hasFailingGate = config.upgrade?.gate === FAILING_GATE.value.gate;
  return isAsWritten && isWhole && !hasFailingGate && of.every((name) => known.includes(name));
}

async function runCommand(model: Model, ground: Ground, step: Operation, fault?: Fault): Promise<Run> {
  const run = await ground.operate(step.do, step.of ?? [], fault);
  const now = await ground.look();
  model.diary.push(`${step.do} ${step.of ?? ""}`, run.log, run.error || "ok");

  runDidNoHarm(model, now, run, fault);
  const broken = Object.keys(now.machines).filter(
    (name) => model.sight.machines[name].running && !now.machines[name].running,
  );
  // A crash ends with the run, and no other fault keeps k3s from starting, unless it strikes in mid-restart.
  // An unfinished run may have left files that do not outlast a power cut.
  const isBootedEarly = fault?.how === "power-cut" && !model.isAsWritten;
  const isExcused = model.isChangedByHand || typeof fault?.when === "number" || isBootedEarly;
  demand(broken.length === 0 || isExcused, "a command left a node down", broken);
  remember(model, now);
  return run;
}

export async function operate(model: Model, ground: Ground, step: Operation): Promise<Outcome> {
  const [mustWork, chosen] = [isBoundToWork(model, step), chosenBy(model, step)];
  const { isAsWritten } = model;
  const bootOf = (name: NodeName) => ground.read(name, "/proc/sys/kernel/random/boot_id");
  const boots = new Map<NodeName, string>();
  if (step.do === "patch" && isAsWritten) for (const name of chosen) boots.set(name, await bootOf(name));
  const runs = [await runCommand(model, ground, step, step.fault)];
  const [first] = runs;
  if (!first.ok && step.again) runs.push(await runCommand(model, ground, step));
  const last = runs.at(-1);
  demand(last.ok || last.struck || !mustWork, "a command fails on a sound cluster", last.error);

  const strangers = runs.flatMap(({ disrupted = [] }) => disrupted).filter((name) => !chosen.includes(name));
  demand(!isAsWritten || first.struck || strangers.length === 0, "a command disrupted a node that it was not given");
  for (const name of last.ok && isAsWritten ? chosen : []) {
    const node = model.sight.nodes.find((each) => each.name === name);
    demand(node?.ready && !node.cordoned, "a command is green, but a node is not in service", name);
    const wasStarted = runs.some(({ launches }) => !launches || name in launches);
    // The boot may fall between two runs, which leaves the second `patch` no reboot to make.
    const wasBooted = boots.has(name) && boots.get(name) !== (await bootOf(name));
    // It may be continuing an earlier roll.
    demand(wasStarted || wasBooted || model.hasUnfinishedRoll, "a command is green, but left out a node", name);
  }
  if (!last.ok && (last.struck || runs.some(({ log }) => /^\[/m.test(log)))) {
    // An unchanged `up` opens no connection, so it cannot know of the cordon.
    [model.needsRefresh, model.hasUnfinishedRoll, model.isAsWritten] = [true, true, false];
  }
  const { ok, error, struck } = first;
  return { result: ok ? "ok" : "failed", ...(error && { error }), ...(step.fault && { struck }) };
}
