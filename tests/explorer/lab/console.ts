// One root shell at a node's console. The invariants read many files, and a new `lab exec` for each would be slow.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import pLimit from "p-limit";
import { checkout } from "../../lab/harness/process";

/** Takes a script in base64 on each line, and answers with a line of its status and its output in base64. */
const SERVE = `while read -r script; do
  output=$(sh -ec "$(echo "$script" | base64 -d)" </dev/null 2>/dev/null; echo " $?")
  printf %s "$output" | base64 -w 0; echo
done`;

function attach(node: string) {
  const child = spawn(join(checkout, "scripts/lab"), ["exec", node, "--", "sh", "-c", SERVE], {
    stdio: ["pipe", "pipe", "ignore"],
  });
  child.stdin.on("error", () => undefined);
  return { input: child.stdin, answers: createInterface({ input: child.stdout })[Symbol.asyncIterator]() };
}

export class Console {
  #shell?: ReturnType<typeof attach>;
  readonly #inTurn = pLimit(1);

  constructor(private readonly node: string) {}

  run(script: string): Promise<{ status: number; stdout: string }> {
    return this.#inTurn(async () => {
      this.#shell ??= attach(this.node);
      this.#shell.input.write(`${Buffer.from(script).toString("base64")}\n`);
      const { value, done } = await this.#shell.answers.next();
      if (done) throw new Error(`The console of ${this.node} has closed.`);
      const [, stdout, status] = /^([^]*) (\d+)$/.exec(Buffer.from(value, "base64").toString());
      return { status: Number(status), stdout };
    });
  }

  /** Gives the output, and throws on failure. */
  async output(script: string): Promise<string> {
    const { status, stdout } = await this.run(script);
    if (status !== 0) throw new Error(`On ${this.node}, this exited with ${status}:\n${script}\n${stdout}`);
    return stdout;
  }

  /** The next script opens it again. */
  close(): void {
    this.#shell?.input.end();
    this.#shell = undefined;
  }
}
