// A user's command on one node.
import { Failure, messageOf, redact } from "../../common/report";
import { connectApart } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";

export interface Execution {
  /** The exit status; null when the command did not get to its end. */
  status: number | null;
  stdout: string;
  stderr: string;
  /** Why there is no status. */
  error?: string;
}

/** What a command that ignores SIGTERM gets before SIGKILL. */
const KILL_AFTER_SECONDS = 5;
/** What `timeout` exits with after each of the two. BusyBox's gives 143 for the first. */
const TIMED_OUT = [124, 137, 143];

/** Runs it as root with no shell and no input. The connection is closed after it, so few are open however many nodes there are. */
export async function execute(node: Target, words: string[], seconds: number): Promise<Execution> {
  try {
    const machine = await connectApart(node);
    const began = Date.now();
    const command = sh`timeout -k ${KILL_AFTER_SECONDS} ${seconds} ${words}`;
    const result = await machine
      .attempt("running the command", command, seconds + 2 * KILL_AFTER_SECONDS)
      .finally(() => machine.connection.close());
    const hasTimedOut = TIMED_OUT.includes(result.status) && Date.now() - began >= seconds * 1000;
    return hasTimedOut ? { ...result, status: null, error: `timed out after ${seconds} s` } : result;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    // Unlike our own steps, a user's command does not continue where it stopped.
    const cause = messageOf(error)
      .replace(`${node.name}: `, "")
      .replace(/ Run the command again.*/, "");
    return { status: null, stdout: "", stderr: "", error: redact(cause) };
  }
}
