// Playing a sequence in memory, to learn its outcomes and the step at which each of its faults strikes.
import { vi } from "vitest";
import * as waits from "../../../providers/common/wait";
import { Faults } from "../../memory/faults";
import type { OpenGround, Run } from "../ground";
import { inMemory } from "../memory-ground";
import type { Played } from "../play";
import { play } from "../play";
import type { Fault, Sequence } from "../steps";
import { Visits } from "./visits.mjs";

export interface Rehearsal {
  sequence: Sequence;
  played: Played;
  /** The sequence with each fault at the step that it struck, and without those that struck nowhere. */
  forLab: Sequence;
}

export async function rehearse(sequence: Sequence): Promise<Rehearsal> {
  const visits = new Visits();
  const { arm, take } = Faults.prototype;
  /** One for each run that had a fault, in order. */
  const placed: (Fault | undefined)[] = [];
  let place: Pick<Fault, "step" | "skip"> | undefined;

  const { waitUntil } = waits;
  const spies = [
    vi.spyOn(waits, "waitUntil").mockImplementation(visits.watch(waitUntil)),
    vi.spyOn(Faults.prototype, "take").mockImplementation(function (this: Faults, at) {
      const skip = visits.count(at.node, at.step);
      const due = take.call(this, at);
      if (due) place = { step: at.step, skip };
      return due;
    }),
    // A fault is armed after the preview.
    vi.spyOn(Faults.prototype, "arm").mockImplementation(function (this: Faults, fault) {
      visits.reset();
      return arm.call(this, fault);
    }),
  ];
  const placing = async (fault: Fault | undefined, running: Promise<Run>) => {
    place = undefined;
    const result = await running;
    if (fault) placed.push(["crash", "locked"].includes(fault.how) ? fault : place && { ...fault, ...place });
    return result;
  };
  const watched: OpenGround = async (...args) => {
    const ground = await inMemory(...args);
    const [run, operate] = [ground.run.bind(ground), ground.operate.bind(ground)];
    ground.run = (verb, options) => placing(options.fault, run(verb, options));
    ground.operate = (command, names, fault) => placing(fault, operate(command, names, fault));
    return ground;
  };

  const played = await play(sequence, watched).finally(() => spies.forEach((spy) => spy.mockRestore()));
  const steps = sequence.steps.map((step, index) =>
    "fault" in step && played.outcomes[index].result !== "skipped" ? { ...step, fault: placed.shift() } : step,
  );
  return { sequence, played, forLab: { ...sequence, steps } };
}
