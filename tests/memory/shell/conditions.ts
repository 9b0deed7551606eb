// `test` and `[`.
import { DISK } from "../host/mounts";
import type { Call } from "./command";
import { NotModelled } from "./command";

function unary(operator: string, operand: string, { host: { files }, path }: Call): boolean {
  if (operator === "-n") return operand !== "";
  if (operator === "-z") return operand === "";
  if (operator === "-L") return files.lstat(path(operand))?.type === "link";
  const inode = files.stat(path(operand));
  if (operator === "-e" || operator === "-r" || operator === "-w") return inode !== undefined;
  if (operator === "-f") return inode?.type === "file";
  if (operator === "-d") return inode?.type === "directory";
  if (operator === "-b") return files.realPath(path(operand)) === DISK.device;
  if (operator === "-x") return Boolean((inode?.mode ?? 0) & 0o111);
  if (operator === "-s") return inode?.type === "directory" || Boolean(files.readIfThere(path(operand)));
  throw new NotModelled(`the test ${operator}`);
}

function binary(left: string, operator: string, right: string, { host: { files }, path }: Call): boolean {
  if (operator === "=") return left === right;
  if (operator === "!=") return left !== right;
  if (operator === "-eq") return Number(left) === Number(right);
  if (operator === "-gt") return Number(left) > Number(right);
  if (operator === "-lt") return Number(left) < Number(right);
  if (operator !== "-ef") throw new NotModelled(`the test ${operator}`);
  const inode = files.stat(path(left));
  return inode !== undefined && inode === files.stat(path(right));
}

function holds(args: string[], call: Call): boolean {
  const [first = "", second = "", third = ""] = args;
  if (args.length <= 1) return first !== "";
  if (first === "!" && !(args.length === 3 && ["=", "!="].includes(second))) return !holds(args.slice(1), call);
  if (args.length === 2) return unary(first, second, call);
  if (args.length === 3) return binary(first, second, third, call);
  throw new NotModelled(`the test ${args.join(" ")}`);
}

export const test = (call: Call): number => (holds(call.args, call) ? 0 : 1);
