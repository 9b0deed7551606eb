// Which processes use the machine's processors while a command runs.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Background } from "../lab/harness";
import { orThrow } from "../lab/harness/process";
import { Processes, TICKS_PER_SECOND } from "../lab/watch/processes";

/** In seconds of one processor, except `elapsed`. */
export type Profile = Record<string, number>;

const COMMAND_LINES = {
  engine: /^pulumi |pulumi-language-nodejs/,
  program: /cmd\/run\b/,
  provider: /pulumi-resource-pulumi-nodejs/,
  ssh: /^ssh /,
};

function machineSeconds(): { busy: number; idle: number } {
  const ticks = readFileSync("/proc/stat", "latin1").split("\n")[0].split(/ +/).slice(1).map(Number);
  const [user, nice, system, idle, waiting, hardware, software] = ticks;
  return {
    busy: (user + nice + system + hardware + software) / TICKS_PER_SECOND,
    idle: (idle + waiting) / TICKS_PER_SECOND,
  };
}

/** Of a command that must succeed. What its own processes and this one have not used, the lab's nodes have. */
export async function profile(start: (env: NodeJS.ProcessEnv) => Background): Promise<Profile> {
  const processes = new Processes();
  const [began, before, ownBefore] = [performance.now(), machineSeconds(), process.cpuUsage()];
  const ended = orThrow("the profiled command", start(processes.env).finished).then(() => true);
  const latest = new Map<number, { command: string; seconds: number }>();
  while (!(await Promise.race([ended, sleep(50, false)]))) {
    for (const { pid, ...used } of processes.processorTimes()) latest.set(pid, used);
  }
  const [after, own] = [machineSeconds(), process.cpuUsage(ownBefore)];

  const result: Profile = { elapsed: (performance.now() - began) / 1000 };
  let nodes = after.busy - before.busy - (own.user + own.system) / 1e6;
  for (const [name, commandLine] of Object.entries(COMMAND_LINES)) {
    const matching = [...latest.values()].filter(({ command }) => commandLine.test(command));
    result[name] = matching.reduce((sum, { seconds }) => sum + seconds, 0);
    nodes -= result[name];
  }
  return { ...result, nodes, idle: after.idle - before.idle };
}
