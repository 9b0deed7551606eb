// The commands that read or change the shell itself.
import type { Call } from "./command";
import { NotModelled } from "./command";
import { test } from "./conditions";
import type { Shell } from "./interpreter";
import { parse } from "./parser";
import { locateProgram } from "./programs";

export class Jump {
  constructor(
    readonly kind: "exit" | "return" | "break" | "continue",
    readonly status: number,
  ) {}
}

type Builtin = (call: Call, shell: Shell) => number | void;

const ESCAPES: Record<string, string> = { n: "\n", t: "\t", 0: "\0", "\\": "\\" };

function unescape(text: string): string {
  return text.replace(/\\(.)/gs, (escape, letter: string) => {
    if (ESCAPES[letter] === undefined) throw new NotModelled(`the escape ${escape}`);
    return ESCAPES[letter];
  });
}

const printf: Builtin = ({ args: [format = "", ...values], out }) => {
  const fill = (conversion: string): string => {
    if (conversion === "%%") return "%";
    if (conversion !== "%s") throw new NotModelled(`printf's ${conversion}`);
    return values.shift() ?? "";
  };
  do out(unescape(format).replace(/%./g, fill));
  while (values.length > 0 && format.includes("%s"));
};

const set: Builtin = ({ args: [first, ...rest] }, shell) => {
  if (first === "--") shell.positional = rest;
  else if ((first === "-e" || first === "+e") && rest.length === 0) shell.exitsOnError = first === "-e";
  else throw new NotModelled(`set ${first}`);
};

const cd: Builtin = ({ args, host, path, err }, shell) => {
  const target = args.at(-1) ?? "";
  if (host.files.stat(path(target))?.type !== "directory") {
    err(`sh: cd: can't cd to ${target}\n`);
    return 2;
  }
  shell.variables.PWD = host.files.realPath(path(target));
};

const read: Builtin = ({ args }, shell) => {
  const [option, name, ...more] = args;
  if (option !== "-r" || !name || more.length > 0) throw new NotModelled(`read ${args.join(" ")}`);
  const input = shell.streams[0];
  const end = input?.bytes.indexOf("\n") ?? -1;
  shell.variables[name] = input?.take(end < 0 ? Infinity : end + 1).trim() ?? "";
  return end < 0 ? 1 : 0;
};

const command: Builtin = ({ args: [option, name = ""], out }, shell) => {
  if (option !== "-v") throw new NotModelled(`command ${option}`);
  const path = locateProgram(shell, name);
  if (path) out(`${path}\n`);
  return path ? 0 : 127;
};

const exportVariables: Builtin = ({ args }, shell) => {
  for (const [name = "", ...value] of args.map((word) => word.split("="))) {
    shell.exported[name] = true;
    if (value.length > 0) shell.variables[name] = value.join("=");
  }
};

const trap: Builtin = ({ args: [action, signal] }, shell) => {
  if (signal !== "EXIT") throw new NotModelled(`a trap on ${signal}`);
  shell.exitTrap = action;
};

const sh: Builtin = ({ args: [option, script = "", , ...positional], env }, shell) => {
  if (option !== "-c") throw new NotModelled(`sh ${option}`);
  const variables = { ...env, PWD: shell.variables.PWD };
  const exported = Object.fromEntries(Object.keys(env).map((name) => [name, true]));
  const fresh = { variables, exported, positional, functions: {}, exitsOnError: false, isTested: false };
  return Object.assign(shell.fork(), fresh).runToExit(parse(script));
};

function jump(kind: Jump["kind"]): Builtin {
  return ({ args: [status] }, shell) => {
    if (kind === "exit" || kind === "return") throw new Jump(kind, Number(status ?? shell.status));
    throw status === undefined ? new Jump(kind, 0) : new NotModelled(`${kind} ${status}`);
  };
}

export const BUILTINS = new Map<string, Builtin>(
  Object.entries<Builtin>({
    ":": () => 0,
    true: () => 0,
    false: () => 1,
    ".": ({ args: [file = ""], host, path }, shell) => shell.run(parse(host.files.read(path(file)))),
    "[": (call) => test({ ...call, args: call.args.slice(0, -1) }),
    test,
    echo: ({ args, out }) => out(`${unescape(args.join(" "))}\n`),
    umask: ({ args: [mask = ""] }, shell) => void (shell.umask = Number.parseInt(mask, 8)),
    export: exportVariables,
    exit: jump("exit"),
    return: jump("return"),
    break: jump("break"),
    continue: jump("continue"),
    cd,
    command,
    printf,
    read,
    set,
    sh,
    trap,
  }),
);
