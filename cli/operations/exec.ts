import pLimit from "p-limit";
import type { Execution } from "../../providers/procedures/operations/exec";
import { execute } from "../../providers/procedures/operations/exec";
import type { StackChoice } from "../stack-nodes";
import { stackCommand } from "../stack-nodes";
import { choose, deployedFleet, skipping } from "./fleet";
import { endQuietlyOnClosedPipe, labelled, progressToStandardError, wholeNumber } from "./terminal";

interface Options extends StackChoice {
  json?: boolean;
  parallel: number;
  timeout: number;
}

/** Commander drops the `--`, so its place is found in the words as they were typed. */
export function splitAtDashes(operands: string[], typed: string[]): { names: string[]; command: string[] } {
  const command = typed.includes("--") ? typed.slice(typed.indexOf("--") + 1) : [];
  if (command.length === 0) throw new Error("Give the command after --, as in `k3s-pulumi exec agent -- uptime`.");
  return { names: operands.slice(0, -command.length), command };
}

function print(node: string, { status, stdout, stderr, error }: Execution): void {
  process.stdout.write(labelled(node, stdout));
  process.stderr.write(labelled(node, stderr) + labelled(node, error ?? (status === 0 ? "" : `exit status ${status}`)));
}

async function exec(operands: string[], options: Options): Promise<void> {
  const { names, command } = splitAtDashes(operands, process.argv);
  const { active, paused } = choose(await deployedFleet(options), names);
  if (paused.length > 0) console.error(skipping(paused));
  progressToStandardError();
  endQuietlyOnClosedPipe();

  const results = await pLimit(options.parallel).map(active, async ({ node }) => {
    const result = await execute(node, command, options.timeout);
    if (!options.json) print(node.name, result);
    return [node.name, result] as const;
  });
  if (options.json) process.stdout.write(`${JSON.stringify(Object.fromEntries(results), null, 2)}\n`);
  const failed = results.filter(([, { status }]) => status !== 0).map(([name]) => name);
  if (failed.length > 0) throw new Error(`It failed on ${failed.length} of ${results.length}: ${failed.join(", ")}.`);
}

export const execCommand = stackCommand("exec")
  .description("run a command as root on the nodes")
  .usage("[options] [nodes...] -- <command...>")
  .argument("[nodes...]", "nodes or groups, such as server or agent; by default all")
  .option("--json", "print one object with each node's status, stdout and stderr")
  .option("-p, --parallel <count>", "on how many nodes at once", wholeNumber(1, 1000), 20)
  .option("-t, --timeout <seconds>", "end the command after this long", wholeNumber(1, 86_400), 300)
  .action(exec);
