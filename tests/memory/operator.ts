// The rolling commands, run on the in-memory machines with a model stack's state.
import { fleetIn } from "../../cli/operations/fleet";
import { roll } from "../../cli/operations/rolling";
import { messageOf } from "../../providers/common/report";
import { patchJob, rebootJob, restartJob } from "../../providers/procedures/operations/jobs";
import type { Run, Stack } from "./engine";
import { asOwnProcess } from "./engine/process";
import type { World } from "./world";

const JOBS = { restart: restartJob, reboot: rebootJob, patch: patchJob };

export const fleetOf = (stack: Stack) => fleetIn(stack.state.filter(({ pendingDelete }) => !pendingDelete));

/** Runs a command line such as "reboot agent --yes". */
export async function operate(world: World, stack: Stack, line: string): Promise<Run> {
  const [job, ...words] = line.split(" ");
  const names = words.filter((word) => !word.startsWith("--"));
  const options = { yes: words.includes("--yes"), dryRun: words.includes("--dry-run") };
  let error = "";
  const run = async () => roll(JOBS[job], fleetOf(stack), names, options);
  const log = await asOwnProcess({}, () => run().catch((failure) => void (error = messageOf(failure))));
  await world.endRun();
  return { ok: !error, error, log, failed: [], steps: [], outputs: {} };
}
