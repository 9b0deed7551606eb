// What the commands share towards the person who runs them.
import { createInterface } from "node:readline/promises";
import { InvalidArgumentError } from "commander";

/** Reads an option's value. */
export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

/** Ctrl-D and Ctrl-C are a no. */
export async function isAgreed(question: string): Promise<boolean> {
  const terminal = createInterface(process.stdin, process.stderr);
  const answer = await new Promise<string>((resolve) => {
    terminal.once("close", () => resolve(""));
    terminal.question(`${question} [y/N] `).then(resolve, () => resolve(""));
  });
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** For output that is piped into `head`. */
export function endQuietlyOnClosedPipe(): void {
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
    process.exit();
  });
}

/** The providers say on standard output what they wait for, which must not end up in a command's result. */
export function progressToStandardError(): void {
  console.log = console.error;
}

export function labelled(node: string, text: string): string {
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
  return lines.map((line) => `[${node}] ${line}\n`).join("");
}
