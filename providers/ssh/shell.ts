// The one way to make remote shell. Whatever is interpolated is quoted, unless it is itself a Script.
import { quote } from "shlex";

class Script {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  toString(): string {
    return this.#text;
  }
}

export type { Script };

/** A word, a list of words, or more script. */
export type Part = string | number | Script | readonly Part[];

function render(part: Part): string {
  if (part instanceof Script) return part.toString();
  if (typeof part === "object") return part.map(render).join(" ");
  const word = String(part);
  if (word.includes("\0")) throw new Error("A NUL character cannot be passed to a shell.");
  return quote(word);
}

/** Builds POSIX shell from a template. Backslashes are kept as written, and `\${` gives the shell's `${`. */
export function sh(template: TemplateStringsArray, ...parts: Part[]): Script {
  const literals = template.raw.map((literal) => literal.replaceAll("\\${", "${"));
  return new Script(String.raw({ raw: literals }, ...parts.map(render)));
}

/** One script after another. Scripts run under `set -e`, so the first failure ends them all. */
export function lines(...scripts: (Script | false | undefined)[]): Script {
  return new Script(scripts.filter(Boolean).join("\n") || ":");
}

/** Prints bytes. `printf` is built into the shell, so they appear on no command line. */
export function emit(content: string | Buffer): Script {
  return sh`printf %s ${Buffer.from(content).toString("base64")} | base64 -d`;
}
