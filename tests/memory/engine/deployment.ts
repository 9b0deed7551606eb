// One run of the engine: which provider calls it makes, in which order, and what it saves of each.
import { unknownValue } from "@pulumi/pulumi/runtime";
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { endProcess } from "../product";
import { pluginOf } from "./plugin";
import { onRunError } from "./process";
import type { Answer, Program } from "./program";
import { runProgram } from "./program";
import type { Marks } from "./secrets";
import { afterStep, marksAfterRead, marksByName, unwrapped, wrapped } from "./secrets";
import { StallWatch } from "./stall";
import type { Goal, Properties, Resource, Selector } from "./state";
import { deletionOrder, isSelected, withDependencies, withDependents } from "./state";

/** Pulumi's flags of the same names. */
export interface Flags {
  refresh?: boolean;
  replace?: Selector[];
  target?: Selector[];
  targetReplace?: Selector[];
  exclude?: Selector[];
  targetDependents?: boolean;
  continueOnError?: boolean;
  /** Only for `destroy`. */
  runProgram?: boolean;
}

type Operation = "same" | "create" | "update" | "replace";

/** A new one each time: a promise holds on to all that waits for it, and with that to the whole run. */
const never = () => new Promise<never>(() => {});

/** Outside a preview, a provider is not sent the values that a resource which was left out leaves unknown. */
function withoutUnknowns(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.filter((item) => item !== unknownValue).map(withoutUnknowns);
  const known = Object.entries(value).filter(([, item]) => item !== unknownValue);
  return Object.fromEntries(known.map(([key, item]) => [key, withoutUnknowns(item)]));
}

function withTargetReplace({ targetReplace = [], ...flags }: Flags): Flags {
  if (targetReplace.length === 0) return flags;
  const { target = [], replace = [] } = flags;
  return { ...flags, target: [...target, ...targetReplace], replace: [...replace, ...targetReplace] };
}

const answerOf = ({ id, outputs, secrets }: Resource): Answer => ({ id, outputs: wrapped(outputs, secrets.outputs) });

/** What is saved of a step. A `same` keeps the marks of the old outputs, and others derive them from the inputs. */
function resourceOf(goal: Goal, id: string | undefined, outputs: Properties, kept?: Marks): Resource {
  const { inputs } = goal.secrets;
  const secrets = { inputs, outputs: kept ?? marksByName(outputs, goal.inputs, inputs) };
  return { ...goal, id, outputs, secrets: afterStep(outputs, secrets, goal.additionalSecretOutputs) };
}

export class Deployment {
  /** The steps that changed something, in the order of their ends, such as `update Install k3s-server1`. */
  readonly steps: string[] = [];
  /** The labels of the resources that failed or were refused. */
  readonly failed: string[] = [];
  readonly errors: string[] = [];
  /** The program's, with their secrets wrapped. */
  outputs?: Properties;

  private readonly flags: Flags;
  readonly #registered = new Set<string>();
  readonly #targeted = new Set<string>();
  /** Failed, or skipped because a dependency did. */
  readonly #broken = new Set<string>();
  /** New, and left out by `target` or `exclude`. */
  readonly #uncreated = new Set<string>();
  readonly #running: Promise<unknown>[] = [];
  /** The engine checks and diffs one resource at a time. Only the steps run side by side. */
  readonly #oneAtATime = pLimit(1);
  readonly #cancellation = Promise.withResolvers<void>();
  #cancelled = false;
  #isDestroying = false;
  #hasProgramFailed = false;

  /** `state` is changed in place after each step, as a checkpoint is, until the run is killed. */
  constructor(
    readonly state: Resource[],
    flags: Flags,
    private readonly preview: boolean,
    private readonly isKilled: () => boolean,
  ) {
    this.flags = withTargetReplace(flags);
  }

  async up(program: Program) {
    if (this.flags.refresh) {
      await this.refresh();
      // The program gets a provider process of its own, which knows nothing of what the refresh saw.
      await endProcess();
    }
    await this.#runProgram(program);
    await this.#deleteUnregistered();
  }

  async destroy(program: Program) {
    this.#isDestroying = true;
    if (this.flags.refresh) await this.refresh();
    if (this.flags.runProgram) await this.#runProgram(program);
    await this.#deleteUnregistered();
  }

  /** Reads all at once, in no order, and goes on after a failure. */
  async refresh() {
    const read = async (old: Resource) => {
      try {
        const found = await pluginOf(old).read(old);
        // Pulumi asks this only to show the result.
        if (found) await pluginOf(old).diff({ ...old, ...found }, old.inputs);
        this.#stopIfKilled();
        this.#save(old, found && { ...old, ...found, secrets: marksAfterRead(old, found), initErrors: undefined });
        if (!isDeepStrictEqual(found?.outputs, old.outputs)) this.steps.push(`refresh ${old.label}`);
      } catch (error) {
        this.#refuse(old, error);
      }
    };
    await Promise.all(this.state.filter((old) => this.#isIncluded(old)).map(read));
  }

  async #runProgram(program: Program) {
    if (this.#cancelled) return;
    const watch = new StallWatch();
    const stopListening = onRunError((error) => {
      // The program goes on to its end, and only then does Pulumi hear of it.
      this.#report(undefined, error);
      this.#hasProgramFailed = true;
    });
    const finished = runProgram(program, this.preview, {
      register: (goal) => watch.owing(this.#register(goal)),
      registerOutputs: (urn, outputs) => this.#saveOutputs(urn, outputs),
    }).then(
      (outputs) => void (this.outputs = outputs),
      (error) => this.#refuse(undefined, error),
    );
    watch.watch();
    const hasStalled = await Promise.race([finished, this.#cancellation.promise, watch.stalled.then(() => true)]);
    watch.stop();
    // Pulumi hears of this error only after it has deleted all that the program did not get to.
    if (hasStalled) this.#report(undefined, new Error("The program ended with promises that were still active."));
    await Promise.all(this.#running);
    // Node reports a rejection only when no promise can go on.
    await new Promise(setImmediate);
    stopListening();
  }

  #current(urn: string) {
    return this.state.find((resource) => resource.urn === urn && !resource.pendingDelete);
  }

  #saveOutputs(urn: string, outputs: Properties) {
    const old = this.#current(urn);
    if (!old || this.#cancelled) return;
    const { values, marks } = unwrapped(outputs);
    this.#save(old, { ...old, outputs: values, secrets: { ...old.secrets, outputs: marks } });
  }

  #isIncluded(resource: Goal) {
    const { target, exclude, targetDependents } = this.flags;
    if (!target) return !isSelected(resource, exclude);
    const follows = targetDependents && resource.dependencies.some((urn) => this.#targeted.has(urn));
    if (follows || isSelected(resource, target)) this.#targeted.add(resource.urn);
    return this.#targeted.has(resource.urn) || resource.type.startsWith("pulumi:providers:");
  }

  /** A provider may catch what a dead connection throws, but no engine is left to hear its answer. */
  #stopIfKilled() {
    if (this.isKilled()) throw new Error("The run was killed.");
  }

  #save(old: Resource | undefined, now: Resource | undefined) {
    if (old) this.state.splice(this.state.indexOf(old), 1, ...(now ? [now] : []));
    else if (now) this.state.push(now);
  }

  #report(resource: Goal | undefined, error: Error) {
    if (resource) this.failed.push(resource.label);
    this.errors.push(error.message);
  }

  /** No step starts after this, and those that run are left to finish. */
  #cancel() {
    this.#cancelled = true;
    this.#cancellation.resolve();
  }

  /** An error outside a step, which `continueOnError` does not cover. */
  #refuse(resource: Goal | undefined, error: Error) {
    this.#report(resource, error);
    this.#cancel();
  }

  #fail(resource: Goal, error: Error) {
    this.#report(resource, error);
    this.#broken.add(resource.urn);
    if (!this.flags.continueOnError || this.isKilled()) this.#cancel();
  }

  async #register(goal: Goal): Promise<Answer> {
    const work = this.#deploy(goal);
    this.#running.push(work);
    const answer = await work;
    return this.#cancelled ? never() : answer;
  }

  async #deploy(goal: Goal): Promise<Answer | undefined> {
    if (this.#registered.has(goal.urn)) this.#refuse(goal, new Error(`Duplicate resource URN '${goal.urn}'`));
    this.#registered.add(goal.urn);
    if (goal.dependencies.some((urn) => this.#broken.has(urn))) {
      this.#broken.add(goal.urn);
      return { unknown: true };
    }
    const old = this.#current(goal.urn);
    if (this.#isDestroying) return this.#noteForDestroy(goal, old);
    const plan = await this.#oneAtATime(() =>
      this.#cancelled ? undefined : this.#plan(goal, old).catch((error) => this.#refuse(goal, error)),
    );
    if (this.#cancelled) return undefined;
    if (!plan) return old ? answerOf(old) : { unknown: true };
    const secrets = { inputs: marksByName(plan.inputs, goal.inputs, goal.secrets.inputs) };
    return this.#apply(plan.operation, { ...goal, inputs: plan.inputs, secrets }, old);
  }

  /** No provider is asked. A resource keeps its inputs, and takes the program's options and dependencies. */
  #noteForDestroy(goal: Goal, old?: Resource): Answer {
    if (goal.dependencies.some((urn) => this.#uncreated.has(urn)) || (goal.custom && !old)) {
      this.#uncreated.add(goal.urn);
      return { unknown: true };
    }
    const now = old
      ? resourceOf({ ...goal, inputs: old.inputs, secrets: old.secrets }, old.id, old.outputs, old.secrets.outputs)
      : resourceOf(goal, undefined, {});
    this.#save(old, now);
    return answerOf(now);
  }

  /** Gives nothing for a resource that is left out, whose provider is not even asked to check it. */
  async #plan(goal: Goal, old?: Resource): Promise<{ operation: Operation; inputs: Properties } | undefined> {
    if (!this.#isIncluded(goal)) {
      if (!old) this.#uncreated.add(goal.urn);
      return undefined;
    }
    const plugin = pluginOf(goal);
    const check = async (olds: Properties) => {
      const { inputs, failures } = await plugin.check(olds, this.preview ? goal.inputs : withoutUnknowns(goal.inputs));
      if (failures.length > 0) throw new Error(failures.join("\n"));
      return inputs;
    };
    const forced = old && (old.tainted || isSelected(goal, this.flags.replace));
    const inputs = await check(old && !forced ? old.inputs : {});
    const missing = goal.dependencies.find((urn) => this.#uncreated.has(urn));
    if (missing) throw new Error(`'${goal.urn}' depends on '${missing}' which was not specified in --target list`);
    if (!old) return { operation: "create", inputs };

    const operation = forced ? "replace" : await plugin.diff(old, inputs);
    if (operation !== "replace") return { operation: old.initErrors ? "update" : operation, inputs };
    if (old.protect && goal.protect)
      throw new Error(
        `unable to replace '${goal.urn}': it is marked for protection. ` +
          "To unprotect the resource, remove the `protect` flag from the resource in your Pulumi program",
      );
    return { operation, inputs: forced ? inputs : await check({}) };
  }

  async #apply(operation: Operation, goal: Goal, old?: Resource): Promise<Answer> {
    const keep = (now: Resource) => {
      if (operation !== "replace") return this.#save(old, now);
      this.#save(old, { ...old, pendingDelete: true });
      this.#save(undefined, now);
    };
    try {
      const { id, outputs } = await this.#call(operation, goal, old);
      this.#stopIfKilled();
      const now = resourceOf(goal, id, outputs, operation === "same" ? old.secrets.outputs : undefined);
      keep(now);
      if (operation !== "same" && goal.custom) this.steps.push(`${operation} ${goal.label}`);
      return answerOf(now);
    } catch (error) {
      // An error with an id says that the resource exists. An update keeps its old inputs even so.
      if (error.id && !this.isKilled()) {
        const partial = resourceOf(goal, error.id, error.properties ?? {});
        const { inputs, secrets } = operation === "update" ? old : goal;
        const initErrors = error.reasons?.length ? error.reasons : undefined;
        keep({ ...partial, inputs, secrets: { ...partial.secrets, inputs: secrets.inputs }, initErrors });
      }
      this.#fail(goal, error);
      return { failed: true };
    }
  }

  async #call(operation: Operation, goal: Goal, old?: Resource): Promise<Pick<Resource, "id" | "outputs">> {
    if (operation === "same") return old;
    // A dynamic provider takes no part in the steps of a preview, where the checked inputs stand for the outputs.
    if (this.preview) return { id: operation === "update" ? old.id : undefined, outputs: goal.inputs };
    if (operation === "update") return { id: old.id, outputs: await pluginOf(goal).update(old, goal.inputs) };
    return pluginOf(goal).create(goal.inputs);
  }

  #condemned() {
    const { target, exclude, targetDependents } = this.flags;
    const selected = this.state.filter((old) => isSelected(old, target ?? exclude));
    const affected = (target ? withDependents : withDependencies)(selected, this.state);
    const condemned = this.state
      .filter(({ urn, pendingDelete }) => pendingDelete || this.#isDestroying || !this.#registered.has(urn))
      .filter((old) => affected.includes(old) === Boolean(target));
    const unnamed = target && !targetDependents && condemned.find((old) => !selected.includes(old));
    if (!unnamed) return condemned;
    this.#refuse(unnamed, new Error(`'${unnamed.urn}' will be destroyed but was not specified in --target list`));
    return [];
  }

  async #deleteUnregistered() {
    if (this.#cancelled || this.#hasProgramFailed) return;
    const condemned = this.#condemned();
    for (const group of deletionOrder(condemned)) {
      if (this.#cancelled) return;
      const failed = this.state.filter(({ label }) => this.failed.includes(label));
      const needed = withDependencies(failed, this.state);
      await Promise.all(group.filter((old) => !needed.includes(old)).map((old) => this.#delete(old, condemned)));
    }
  }

  async #delete(old: Resource, condemned: Resource[]) {
    try {
      if (old.protect && !old.pendingDelete) throw new Error(`'${old.urn}' cannot be deleted because it is protected`);
      const forgotten = old.retainOnDelete || condemned.some(({ urn }) => urn === old.deletedWith);
      if (!forgotten && !this.preview) await pluginOf(old).delete(old);
      this.#stopIfKilled();
      this.#save(old, undefined);
      if (old.custom) this.steps.push(`delete ${old.label}`);
    } catch (error) {
      this.#fail(old, error);
    }
  }
}
