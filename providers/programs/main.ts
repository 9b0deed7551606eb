import { messageOf, redact } from "../report";

/** Runs a program's work, and ends the process, open SSH connections or not, once its output has been written. */
export function main(work: () => Promise<string>): void {
  void work().then(
    (output) => process.stdout.write(output, () => process.exit(0)),
    (error) => process.stderr.write(`${redact(messageOf(error))}\n`, () => process.exit(1)),
  );
}
