import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, redact } from "../../providers/common/report";
import { serviceOf } from "../../providers/host/k3s/paths";
import type { LogRange } from "../../providers/host/os/service-manager";
import { servicesOf } from "../../providers/host/os/services";
import type { Member } from "../../providers/procedures/operations/jobs";
import { Unreachable } from "../../providers/ssh/login-errors";
import { connect, disconnectAll } from "../../providers/ssh/pool";
import type { StackChoice } from "../stack-nodes";
import { stackCommand } from "../stack-nodes";
import { choose, deployedFleet, skipping } from "./fleet";
import { endQuietlyOnClosedPipe, labelled, progressToStandardError, wholeNumber } from "./terminal";

interface Options extends StackChoice {
  follow?: boolean;
  since?: string;
  lines?: number;
}

const USUAL_LINES = 200;
const POLL_MS = 1000;

/** Prints a part of the log, and gives the part that comes next. */
async function printLog({ node, role }: Member, range: LogRange, isLabelled: boolean): Promise<LogRange> {
  const machine = await connect(node);
  const { text, cursor } = await servicesOf(machine.facts).readLog(machine, serviceOf(role), range);
  process.stdout.write(redact(isLabelled ? labelled(node.name, text) : text));
  return cursor ? { after: cursor } : range;
}

/** Goes on through a reboot. */
async function follow(member: Member, from: LogRange, isLabelled: boolean): Promise<never> {
  let [range, isAway] = [from, false];
  for (;;) {
    await sleep(POLL_MS);
    try {
      range = await printLog(member, range, isLabelled);
      isAway = false;
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      if (!isAway) console.error(`[${member.node.name}] the connection is lost; trying again`);
      isAway = true;
    }
  }
}

async function logs(names: string[], options: Options): Promise<void> {
  const { active, paused } = choose(await deployedFleet(options), names);
  if (active.length === 0 && paused.length > 0) throw new Error(skipping(paused));
  if (paused.length > 0) console.error(skipping(paused));
  progressToStandardError();
  endQuietlyOnClosedPipe();

  const { since, lines = since ? undefined : USUAL_LINES } = options;
  const isLabelled = active.length > 1;
  const read = async (member: Member): Promise<void> => {
    try {
      const next = await printLog(member, { since, lines }, isLabelled);
      if (options.follow) await follow(member, next, isLabelled);
    } catch (error) {
      console.error(`k3s-pulumi: ${redact(messageOf(error))}`);
      process.exitCode = 1;
    }
  };
  await Promise.all(active.map(read)).finally(disconnectAll);
}

export const logsCommand = stackCommand("logs")
  .description("print k3s's log")
  .argument("<nodes...>", "a node; or several, or groups, whose lines are then labelled")
  .option("-f, --follow", "go on printing new lines")
  .option("--since <time>", 'from this time on, such as 10m, 2h, yesterday or "2026-01-05 09:30"')
  .option("-n, --lines <count>", `only the last lines; ${USUAL_LINES} unless --since is given`, wholeNumber(1, 1e9))
  .action(logs);
