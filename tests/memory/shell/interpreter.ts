// Runs a script on a host, as dash would.
import type { Filesystem } from "../host/filesystem";
import type { Host } from "../host/host";
import { BUILTINS, Jump } from "./builtins";
import type { Call, Command } from "./command";
import { CommandError, fromBytes, NotModelled, toBytes } from "./command";
import type { Scope } from "./expansion";
import { expandPattern, expandText, expandWords } from "./expansion";
import type { Node, Redirection } from "./parser";
import { parse } from "./parser";
import { findProgram } from "./programs";

export interface Result {
  status: number;
  stdout: string;
  stderr: string;
}

/** A pipe or an open file. */
class Stream {
  constructor(
    public bytes = "",
    private readonly sink?: (bytes: string) => void,
  ) {}

  write(bytes: string): void {
    if (this.sink) this.sink(bytes);
    else this.bytes += bytes;
  }

  take(length = Infinity): string {
    const taken = this.bytes.slice(0, length);
    this.bytes = this.bytes.slice(taken.length);
    return taken;
  }
}

type Streams = Record<number, Stream | undefined>;

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const MOST_ROUNDS = 100_000;

export class Shell implements Scope {
  variables: Record<string, string> = { PATH, PWD: "/", HOME: "/root" };
  exported: Record<string, true> = { PATH: true, HOME: true };
  functions: Record<string, Node> = {};
  positional: string[] = [];
  umask = 0o022;
  exitsOnError = true;
  /** Inside a condition, where `set -e` does not count. */
  isTested = false;
  status = 0;
  exitTrap?: string;

  constructor(
    readonly host: Host,
    public streams: Streams,
    /** Called before each command. It may throw, to cut the script short. */
    private readonly onCommand?: () => void,
  ) {}

  get files(): Filesystem {
    return this.host.files;
  }

  path(given: string): string {
    return given.startsWith("/") || given === "" ? given : `${this.variables.PWD}/${given}`;
  }

  parameter(name: string): string {
    if (name === "?") return String(this.status);
    if (name === "#") return String(this.positional.length);
    if (name === "@" || name === "*") return this.positional.join(" ");
    if (name === "$" || name === "0") throw new NotModelled(`$${name}`);
    return (/^\d/.test(name) ? this.positional[Number(name) - 1] : this.variables[name]) ?? "";
  }

  capture(body: Node): string {
    const output = new Stream();
    const child = this.fork({ 1: output });
    child.isTested = false;
    this.status = child.runToExit(body);
    return output.bytes;
  }

  fork(streams: Streams = {}): Shell {
    const child = new Shell(this.host, { ...this.streams, ...streams }, this.onCommand);
    const { umask, exitsOnError, isTested, status, positional } = this;
    const copies = {
      variables: { ...this.variables },
      exported: { ...this.exported },
      functions: { ...this.functions },
    };
    return Object.assign(child, copies, { umask, exitsOnError, isTested, status, positional });
  }

  runToExit(body: Node): number {
    const status = this.#catching("exit", () => this.run(body));
    const trap = this.exitTrap;
    if (trap) this.#catching("exit", () => this.run(parse(trap)));
    return status;
  }

  run(node: Node): number {
    this.status = this.#evaluate(node);
    const counts = node.type === "simple" || node.type === "pipeline" || node.type === "subshell";
    if (this.status !== 0 && counts && this.exitsOnError && !this.isTested) throw new Jump("exit", this.status);
    return this.status;
  }

  #catching(kind: Jump["kind"], work: () => number): number {
    try {
      return work();
    } catch (thrown) {
      if (thrown instanceof Jump && thrown.kind === kind) return thrown.status;
      throw thrown;
    }
  }

  #succeeds(node: Node): boolean {
    const before = this.isTested;
    this.isTested = true;
    try {
      return this.run(node) === 0;
    } finally {
      this.isTested = before;
    }
  }

  #evaluate(node: Node): number {
    switch (node.type) {
      case "simple":
        return this.#simple(node);
      case "redirected":
        return this.#redirected(node.redirections, () => this.run(node.body));
      case "list":
        return node.items.reduce((_status, item) => this.run(item), 0);
      case "pipeline":
        return this.#pipeline(node.items);
      case "&&":
        return this.#succeeds(node.left) ? this.run(node.right) : this.status;
      case "||":
        return this.#succeeds(node.left) ? 0 : this.run(node.right);
      case "not":
        return Number(this.#succeeds(node.body));
      case "subshell":
        return this.fork().runToExit(node.body);
      case "if":
        if (this.#succeeds(node.condition)) return this.run(node.then);
        return node.otherwise ? this.run(node.otherwise) : 0;
      case "while":
      case "until":
        return this.#loop(() => this.#succeeds(node.condition) === (node.type === "while"), node.body);
      case "for": {
        const values = expandWords(node.words, this);
        const next = (round: number): boolean => {
          if (round < values.length) this.variables[node.name] = values[round] ?? "";
          return round < values.length;
        };
        return this.#loop(next, node.body);
      }
      case "case": {
        const subject = expandText(node.subject, this);
        const branch = node.branches.find(({ patterns }) =>
          patterns.some((one) => expandPattern(one, this).test(subject)),
        );
        return branch ? this.run(branch.body) : 0;
      }
      case "function":
        this.functions[node.name] = node.body;
        return 0;
    }
  }

  #loop(goesOn: (round: number) => boolean, body: Node): number {
    return this.#catching("break", () => {
      let status = 0;
      for (let round = 0; goesOn(round); round++) {
        if (round > MOST_ROUNDS) throw new NotModelled("a loop that never ends");
        status = this.#catching("continue", () => this.run(body));
      }
      return status;
    });
  }

  #pipeline(items: Node[]): number {
    let [input, status] = [this.streams[0], 0];
    for (const [index, item] of items.entries()) {
      const output = index === items.length - 1 ? this.streams[1] : new Stream();
      status = this.fork({ 0: input, 1: output }).runToExit(item);
      input = output;
    }
    return status;
  }

  #open({ operator, target }: Redirection): Stream | undefined {
    const name = expandText(target, this);
    if (operator.endsWith("&")) return name === "-" ? undefined : this.streams[Number(name)];
    const path = this.path(name);
    if (operator === "<") return new Stream(this.files.stat(path)?.type === "directory" ? "" : this.files.read(path));
    return new Stream("", this.files.openForWriting(path, 0o666 & ~this.umask, operator === ">>"));
  }

  #redirected(redirections: Redirection[], work: () => number, isLasting = false): number {
    if (redirections.length === 0) return work();
    const before = this.streams;
    this.streams = { ...before };
    try {
      for (const redirection of redirections) this.streams[redirection.descriptor] = this.#open(redirection);
      return work();
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.streams[2]?.write(`sh: ${error.message}\n`);
      if (isLasting) throw new Jump("exit", 2);
      return 2;
    } finally {
      if (!isLasting) this.streams = before;
    }
  }

  #simple({ assignments, words, redirections }: Node & { type: "simple" }): number {
    this.onCommand?.();
    const args = expandWords(words, this);
    if (args.length === 0) {
      const substitutes = assignments.some(([, word]) => word.some((part) => part.type === "output"));
      for (const [name, word] of assignments) this.variables[name] = expandText(word, this);
      return this.#redirected(redirections, () => (substitutes ? this.status : 0));
    }
    if (args.length === 1 && args[0] === "exec") return this.#redirected(redirections, () => 0, true);
    const env = Object.fromEntries(assignments.map(([name, word]) => [name, expandText(word, this)]));
    return this.#redirected(redirections, () => this.#invoke(args, env));
  }

  #invoke([name = "", ...args]: string[], env: Record<string, string>): number {
    const body = Object.hasOwn(this.functions, name) ? this.functions[name] : undefined;
    if (body) return this.#callFunction(body, args);
    const builtin = BUILTINS.get(name);
    const command: Command = builtin ? (call) => builtin(call, this) : findProgram(this, name);
    try {
      return command(this.#callOf(args, env)) ?? 0;
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.streams[2]?.write(`${name}: ${error.message}\n`);
      return 1;
    }
  }

  #callFunction(body: Node, args: string[]): number {
    const before = this.positional;
    this.positional = args;
    try {
      return this.#catching("return", () => this.run(body));
    } finally {
      this.positional = before;
    }
  }

  #callOf(args: string[], given: Record<string, string>): Call {
    const env: Record<string, string> = {};
    for (const name in this.exported) env[name] = this.variables[name] ?? "";
    return {
      host: this.host,
      args,
      env: Object.assign(env, given),
      umask: this.umask,
      path: (path) => this.path(path),
      read: () => this.streams[0]?.take() ?? "",
      out: (bytes) => this.streams[1]?.write(bytes),
      err: (bytes) => this.streams[2]?.write(bytes),
      run: (words) => this.#invoke(words, given),
    };
  }
}

/** Under `set -e`, and with standard error's last line breaks dropped, as the product's root shell does. */
export function runScript(host: Host, script: string, onCommand?: () => void): Result {
  const [stdout, stderr] = [new Stream(), new Stream()];
  const status = new Shell(host, { 1: stdout, 2: stderr }, onCommand).runToExit(parse(toBytes(script)));
  return { status, stdout: fromBytes(stdout.bytes), stderr: fromBytes(stderr.bytes).replace(/\n+$/, "") };
}
