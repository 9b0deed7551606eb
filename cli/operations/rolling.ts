// `restart`, `reboot` and `patch`.
import type { Command } from "commander";
import { messageOf, redact } from "../../providers/common/report";
import type { Job } from "../../providers/procedures/operations/jobs";
import { patchJob, rebootJob, restartJob } from "../../providers/procedures/operations/jobs";
import { describePlan, planRoll } from "../../providers/procedures/operations/plan";
import { carryOut } from "../../providers/procedures/operations/roll";
import { disconnectAll } from "../../providers/ssh/pool";
import type { StackChoice } from "../stack-nodes";
import { stackCommand } from "../stack-nodes";
import type { Fleet } from "./fleet";
import { choose, deployedFleet, peersOf, skipping } from "./fleet";
import { isAgreed } from "./terminal";

interface Options extends StackChoice {
  yes?: boolean;
  dryRun?: boolean;
}

function printOutcomes(outcomes: Map<string, string>): void {
  for (const [outcome, nodes] of Map.groupBy(outcomes, ([, text]) => text))
    console.log(`${nodes.map(([name]) => name).join(", ")}: ${outcome}`);
}

export async function roll(job: Job, fleet: Fleet, names: string[], { yes, dryRun }: Options): Promise<void> {
  const { active, paused } = choose(fleet, names);
  const wanted = { job, selection: names.toSorted().join(" "), members: active, peers: peersOf(fleet) };
  if (!yes && !dryRun && !process.stdin.isTTY)
    throw new Error("Nothing was changed. Without a terminal, agree with --yes, or see the plan with --dry-run.");
  if (paused.length > 0) console.log(skipping(paused));
  if (active.length === 0) return console.log("Nothing to do.");

  const plan = await planRoll(wanted);
  console.log(describePlan(plan, wanted).join("\n"));
  if (dryRun) return;
  // A roll that was cut off after its last node still has its note to remove.
  if (plan.stages.length === 0 && plan.done.length === 0) return console.log("Nothing to do.");
  if (!yes && plan.stages.length > 0 && !(await isAgreed("Go on?"))) throw new Error("Nothing was changed.");
  const outcomes = new Map<string, string>();
  await carryOut(wanted, plan, outcomes).finally(() => printOutcomes(outcomes));
}

function rollingCommand(job: Job, description: string): Command {
  return stackCommand(job.name)
    .description(description)
    .argument("[nodes...]", "nodes or groups, such as server or agent; by default all")
    .option("-y, --yes", "do not ask for confirmation")
    .option("--dry-run", "only show the plan")
    .action(async (names: string[], options: Options) =>
      roll(job, await deployedFleet(options), names, options)
        .catch((error: unknown) => Promise.reject(new Error(redact(messageOf(error)))))
        .finally(disconnectAll),
    );
}

export const restartCommand = rollingCommand(restartJob, "restart k3s on the nodes, drained and in turn");
export const rebootCommand = rollingCommand(rebootJob, "reboot the nodes, drained and in turn");
export const patchCommand = rollingCommand(
  patchJob,
  "upgrade the nodes' packages, drained and in turn, and reboot those that need it",
);
