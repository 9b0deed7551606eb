// The files beside this one are programs that Pulumi's other plugins start. State holds their names, which are permanent.
import { messageOf, redact } from "../common/report";

/** A command line that runs the installed code, wherever the project is checked out. */
export function programCommand(name: "hook" | "tunnel"): string[] {
  const from = 'const from=require("module").createRequire';
  return ["node", "-e", `${from};from(from(process.cwd()+"/").resolve("k3s-pulumi/provider"))("./programs/${name}")`];
}

/** Runs a program's work, and ends the process, open SSH connections or not, once its output has been written. */
export function main(work: () => Promise<string>): void {
  void work().then(
    (output) => process.stdout.write(output, () => process.exit(0)),
    (error) => process.stderr.write(`${redact(messageOf(error))}\n`, () => process.exit(1)),
  );
}
