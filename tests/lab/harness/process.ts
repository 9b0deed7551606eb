import { spawn } from "node:child_process";
import { resolve } from "node:path";

export const checkout = resolve(import.meta.dirname, "../../..");

export interface RunOptions {
  /** Added to the environment; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** By default the checkout. */
  cwd?: string;
  stdin?: string | Buffer;
}

export interface Result {
  /** The exit status, or -1 after a signal. */
  code: number;
  stdout: string;
  /** Standard output and standard error together, as a user would see them. */
  output: string;
}

export interface Background {
  pid: number;
  /** What it has printed so far. */
  output(): string;
  finished: Promise<Result>;
  /** Signals the process and its children, as a terminal would, and waits for the end. */
  stop(signal?: NodeJS.Signals): Promise<Result>;
}

/** Starts `scripts/lab` with these arguments. A `detached` one gets a process group of its own. */
export function startLabCommand(args: string[], options: RunOptions = {}, detached = false): Background {
  const child = spawn(resolve(checkout, "scripts/lab"), args, {
    cwd: options.cwd ?? checkout,
    env: { ...process.env, ...options.env },
    detached,
  });
  let stdout = "";
  let output = "";
  let ended = false;
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    stdout += text;
    output += text;
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => (output += text));
  // A command is free to exit without reading its input.
  child.stdin.on("error", () => undefined).end(options.stdin);

  const finished = new Promise<Result>((done, fail) => {
    child.on("error", fail).on("close", (code) => {
      ended = true;
      done({ code: code ?? -1, stdout, output });
    });
  });
  const pid = child.pid ?? NaN;
  return {
    pid,
    output: () => output,
    finished,
    stop(signal = "SIGTERM") {
      try {
        if (!ended) process.kill(detached ? -pid : pid, signal);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
      }
      return finished;
    },
  };
}

export function labCommand(args: string[], options?: RunOptions): Promise<Result> {
  return startLabCommand(args, options).finished;
}

export async function orThrow(what: string, pending: Promise<Result>): Promise<Result> {
  const result = await pending;
  if (result.code !== 0) throw new Error(`${what} exited with ${result.code}:\n${result.output}`);
  return result;
}
