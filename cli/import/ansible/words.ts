import { split } from "shlex";

/** The words of a line, as a shell splits them. */
export function splitWords(line: string): string[] {
  try {
    return split(line.replaceAll("\\\n", " "));
  } catch (error) {
    throw new Error("a quote is not closed", { cause: error });
  }
}
