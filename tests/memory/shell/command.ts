// What a command is given, and how it reads its options. All content is bytes, held in latin1 strings.
import type { Host } from "../host/host";

const isAscii = (text: string): boolean => Buffer.byteLength(text) === text.length;

export const toBytes = (text: string): string => (isAscii(text) ? text : Buffer.from(text).toString("latin1"));
export const fromBytes = (bytes: string): string => (isAscii(bytes) ? bytes : Buffer.from(bytes, "latin1").toString());

/** A script asked for something that the model lacks. It is never an exit status, which a script could ignore. */
export class NotModelled extends Error {
  constructor(what: string) {
    super(`The in-memory machine does not model ${what}.`);
  }
}

/** Ends a command with status 1, and this message on standard error. */
export class CommandError extends Error {}

export interface Call {
  host: Host;
  args: string[];
  env: Record<string, string>;
  umask: number;
  /** Makes a path absolute. */
  path(given: string): string;
  /** Takes all of standard input. */
  read(): string;
  out(bytes: string): void;
  err(bytes: string): void;
  /** Runs another command with the same streams. */
  run(words: string[]): number;
}

/** Gives its exit status; nothing is 0. */
export type Command = (call: Call) => number | void;

export class Options {
  readonly operands: string[] = [];
  readonly #values = new Map<string, string[]>();

  /** `known` lists the options, as "q p= no-block since=": one that ends in `=` takes a value. Any other throws. */
  constructor(command: string, args: string[], known: string) {
    const names = known.split(/\s+/);
    const rest = [...args];
    const take = (name: string, attached: string | undefined): boolean => {
      const takesValue = names.includes(`${name}=`);
      if (!takesValue && !names.includes(name)) throw new NotModelled(`the option "${name}" of ${command}`);
      const value = takesValue ? (attached ?? rest.shift() ?? "") : name.length > 1 ? (attached ?? "true") : "true";
      this.#values.set(name, [...this.all(name), value]);
      return takesValue;
    };
    for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
      const [, long, value] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
      if (word === "--") this.operands.push(...rest.splice(0));
      else if (long) take(long, value);
      else if (!/^-./.test(word)) this.operands.push(word);
      else for (let at = 1; at < word.length; at++) if (take(word.charAt(at), word.slice(at + 1) || undefined)) break;
    }
  }

  has(name: string): boolean {
    return this.#values.has(name) && this.get(name) !== "false";
  }

  get(name: string): string | undefined {
    return this.all(name).at(-1);
  }

  all(name: string): string[] {
    return this.#values.get(name) ?? [];
  }
}

export function linesOf(bytes: string): string[] {
  return bytes === "" ? [] : bytes.replace(/\n$/, "").split("\n");
}

export const asLines = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");
