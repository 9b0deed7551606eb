// Playing a sequence: its steps, and then the ending, in which `up` converges and `destroy` restores the machines.
import * as fc from "fast-check";
import { end } from "./ending";
import type { Ground, OpenGround } from "./ground";
import { firstConfig, MACHINES, Model, remember } from "./model";
import type { Outcome, Sequence, Start, Step } from "./steps";
import { take } from "./take";

export class StepCommand implements fc.AsyncCommand<Model, Ground> {
  constructor(private readonly step: Step) {}

  /** A step that makes no sense by now still has an outcome. */
  check(): boolean {
    return true;
  }

  async run(model: Model, ground: Ground): Promise<void> {
    model.outcomes.push(await take(model, ground, this.step));
  }

  toString(): string {
    return JSON.stringify(this.step);
  }
}

export interface Played {
  /** One for each step. */
  outcomes: Outcome[];
  /** One for each run of the ending. */
  ending: Outcome[];
}

/** Throws at the first invariant that breaks, with the `diary` of all that was run and printed. */
export async function playCommands(
  start: Start,
  commands: Iterable<fc.AsyncCommand<Model, Ground>>,
  open: OpenGround,
): Promise<Played> {
  const config = firstConfig(start);
  const ground = await open(start, config, MACHINES);
  const model = new Model(config, await ground.look());
  try {
    remember(model, model.sight);
    model.states.push(await ground.exportState());
    await fc.asyncModelRun(() => ({ model, real: ground }), commands);
    return { outcomes: model.outcomes, ending: await end(model, ground) };
  } catch (error) {
    throw Object.assign(error, { diary: model.diary.filter(Boolean).join("\n") });
  } finally {
    await ground.close();
  }
}

export function play({ start, steps }: Sequence, open: OpenGround): Promise<Played> {
  return playCommands(
    start,
    steps.map((step) => new StepCommand(step)),
    open,
  );
}
