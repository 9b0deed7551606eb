import { Failure, indent, withHeartbeat } from "../common/report";
import type { Connection, Result } from "./connection";
import type { Facts } from "./facts";
import type { Script } from "./shell";
import { sh } from "./shell";
import type { Login } from "./target";

const USUAL_SECONDS = 120;
const UPLOAD_SECONDS = 3600;

export function stepFailure(name: string, step: string, { status, stderr }: Result): Failure {
  const cause = stderr.trim().split("\n").slice(-15).join("\n") || `exit status ${status}`;
  return new Failure(`${name}: ${step} failed:\n${indent(cause)}`);
}

/** A connected machine, with root. Calls made together (`Promise.all`) share one round trip. */
export class Machine {
  constructor(
    public name: string,
    /** How it was reached, so that `connect(machine)` finds it again after a reboot. */
    readonly ssh: Login,
    readonly connection: Connection,
    readonly facts: Facts,
  ) {}

  /** Runs a script under `set -e`, and gives its result whatever the status. `step` is such as "reading fstab". */
  attempt(step: string, script: Script, seconds = USUAL_SECONDS): Promise<Result> {
    return this.connection.run(step, script, seconds);
  }

  /** Runs a script that must succeed, and gives its output. */
  async run(step: string, script: Script, seconds?: number): Promise<string> {
    return this.outputOf(step, await this.attempt(step, script, seconds));
  }

  /** Whether a condition is true. Unlike with `attempt`, a script that could not run is no answer. */
  async holds(step: string, condition: Script): Promise<boolean> {
    return (await this.run(step, sh`if ${condition}; then echo yes; fi`)).endsWith("yes\n");
  }

  /** What a command prints; nothing when the command fails, as for a file or a tool that is not there. */
  ask(step: string, command: Script): Promise<string> {
    return this.run(step, sh`${command} || :`);
  }

  async upload(step: string, source: string, path: string): Promise<void> {
    const transfer = this.connection.upload(step, source, path, UPLOAD_SECONDS);
    this.outputOf(step, await withHeartbeat(this.name, () => step, transfer));
  }

  outputOf(step: string, result: Result): string {
    if (result.status !== 0) throw stepFailure(this.name, step, result);
    return result.stdout;
  }
}
