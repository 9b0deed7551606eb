// Programs that read files and print.
import { hash } from "node:crypto";
import type { Call, Command } from "../shell/command";
import { asLines, CommandError, linesOf, NotModelled, Options } from "../shell/command";

function inputOf({ host, path, read }: Call, names: string[]): string {
  return names.length === 0 ? read() : names.map((name) => host.files.read(path(name))).join("");
}

const cat: Command = (call) => call.out(inputOf(call, new Options("cat", call.args, "").operands));

const sha256sum: Command = (call) => {
  const { operands } = new Options("sha256sum", call.args, "");
  if (operands.length > 1) throw new NotModelled("sha256sum of several files");
  call.out(`${hash("sha256", Buffer.from(inputOf(call, operands), "latin1"))}  ${operands[0] ?? "-"}\n`);
};

const base64: Command = (call) => {
  const options = new Options("base64", call.args, "d");
  const input = inputOf(call, options.operands);
  if (options.has("d")) return call.out(Buffer.from(input, "base64").toString("latin1"));
  const encoded = Buffer.from(input, "latin1").toString("base64");
  call.out(asLines(encoded.match(/.{1,76}/g) ?? []));
};

const cut: Command = (call) => {
  const options = new Options("cut", call.args, "d= f=");
  const [delimiter, field] = [options.get("d") ?? "\t", Number(options.get("f"))];
  if (!Number.isInteger(field)) throw new NotModelled("cut with several fields");
  const pick = (line: string): string => (line.includes(delimiter) ? (line.split(delimiter)[field - 1] ?? "") : line);
  call.out(asLines(linesOf(inputOf(call, options.operands)).map(pick)));
};

const dd: Command = (call) => {
  const [, disk] = /^if=(.+) of=\/dev\/null bs=64k count=16$/.exec(call.args.join(" ")) ?? [];
  if (disk) return void inputOf(call, [disk]);
  const [, file, size, skip] =
    /^if=(.+) bs=(\d+)M skip=(\d+) count=1 iflag=fullblock status=none$/.exec(call.args.join(" ")) ?? [];
  if (!file) throw new NotModelled(`dd ${call.args.join(" ")}`);
  const bytes = Number(size) * 2 ** 20;
  call.out(inputOf(call, [file]).slice(Number(skip) * bytes, (Number(skip) + 1) * bytes));
};

function expressionOf(options: Options, patterns: string[]): RegExp {
  const translate = (pattern: string): string => {
    if (options.has("F")) return pattern.replace(/\W/g, "\\$&");
    if (/\[\[:|\\[(){}|+?<>]/.test(options.has("E") ? pattern.replace(/\\./g, "") : pattern))
      throw new NotModelled(`the expression ${pattern}`);
    return options.has("E") ? pattern : pattern.replace(/[(){}|+?]/g, "\\$&");
  };
  const edge = options.has("x") ? ["^", "$"] : options.has("w") ? ["\\b", "\\b"] : ["", ""];
  return new RegExp(`${edge[0]}(?:${patterns.map(translate).join("|")})${edge[1]}`, options.has("i") ? "i" : "");
}

const grep: Command = (call) => {
  const options = new Options("grep", call.args, "a E F h H i l o q s v w x Z e= m=");
  const names = [...options.operands];
  const expression = expressionOf(options, options.has("e") ? options.all("e") : names.splice(0, 1));
  const showsNames = options.has("H") || (names.length > 1 && !options.has("h"));
  let [matched, failed] = [false, false];
  for (const name of names.length > 0 ? names : [undefined]) {
    const content = name === undefined ? call.read() : call.host.files.readIfThere(call.path(name));
    if (content === undefined) {
      failed = true;
      if (!options.has("s")) call.err(`grep: ${name}: No such file or directory\n`);
      continue;
    }
    const lines = linesOf(content)
      .filter((line) => expression.test(line) !== options.has("v"))
      .slice(0, Number(options.get("m") ?? Infinity));
    if (lines.length === 0) continue;
    if (options.has("q")) return 0;
    matched = true;
    const prefix = showsNames ? `${name ?? "(standard input)"}${options.has("Z") ? "\0" : ":"}` : "";
    const shown = options.has("o") ? lines.flatMap((line) => line.match(new RegExp(expression, "g")) ?? []) : lines;
    call.out(options.has("l") ? `${name}\n` : asLines(shown.map((line) => prefix + line)));
  }
  return failed ? 2 : matched ? 0 : 1;
};

/** A zip archive of one file is that file behind a mark. */
export const zipped = (bytes: string): string => `PK${bytes}`;
export const unzipped = (bytes: string): string | undefined => (bytes.startsWith("PK") ? bytes.slice(2) : undefined);

const gzip: Command = (call) => {
  if (call.args.join(" ") !== "-dc") throw new NotModelled(`gzip ${call.args.join(" ")}`);
  const plain = unzipped(call.read());
  if (plain === undefined) throw new CommandError("stdin: not in gzip format");
  call.out(plain);
};

export const textCommands = { base64, cat, cut, dd, grep, gzip, sha256sum };
