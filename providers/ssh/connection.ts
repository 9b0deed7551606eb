// The one way to a machine. Everything above it works on any implementation: SSH, or the tests' in-memory machine.
import type { Script } from "./shell";

export interface Result {
  status: number;
  stdout: string;
  stderr: string;
}

/** A root shell on one machine. Requests are answered in order, and fail with `Unreachable` once it has closed. */
export interface Connection {
  readonly hostKey: string;
  /** The machine's own address that the connection arrived at. */
  readonly arrivedAt: string;
  readonly isOpen: boolean;
  /** Runs a script under `set -e`. `step` names it in errors, and the connection closes after `seconds` of silence. */
  run(step: string, script: Script, seconds: number): Promise<Result>;
  /** Copies the local file `source` to `path`. */
  upload(step: string, source: string, path: string, seconds: number): Promise<Result>;
  close(): void;
}
