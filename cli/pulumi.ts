import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

export interface PulumiOptions {
  stack?: string;
  /** For secrets, which must not be on a command line. */
  input?: string;
  env?: Record<string, string>;
  /** Shows Pulumi's output instead of returning it. */
  shown?: boolean;
}

/** Runs the Pulumi CLI in the current project. */
export async function pulumi(args: string[], { stack, input, env, shown }: PulumiOptions = {}): Promise<string> {
  const child = spawn("pulumi", [...args, ...(stack ? ["--stack", stack] : [])], {
    env: { ...process.env, ...env },
    stdio: [input === undefined ? "inherit" : "pipe", shown ? "inherit" : "pipe", "inherit"],
  });
  child.stdin?.on("error", () => undefined).end(input);
  const closed = once(child, "close").catch((error: Error) => {
    throw new Error(`Cannot run pulumi (${error.message}). Install it, and put it on the PATH.`);
  });
  const [output] = await Promise.all([child.stdout ? text(child.stdout) : "", closed]);
  if (child.exitCode === 0) return output;
  throw new Error(`\`pulumi ${args[0]}\` failed${output ? `; run \`pulumi ${args[0]}\` to see why` : ""}.`);
}
