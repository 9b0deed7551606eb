// Finding the program that a command's name stands for.
import { posix } from "node:path";
import { ABSENT_PROGRAMS } from "../host/image";
import { k3sCommand } from "../k3s/cli";
import { versionOfBinary } from "../releases";
import type { Command } from "./command";
import { NotModelled } from "./command";
import type { Shell } from "./interpreter";

/** What `command -v` prints. */
export function locateProgram(shell: Shell, name: string): string | undefined {
  const candidates = name.includes("/")
    ? [name]
    : (shell.variables.PATH ?? "").split(":").map((one) => `${one}/${name}`);
  const onDisk = candidates.find((path) => shell.files.stat(shell.path(path))?.type === "file");
  return onDisk ?? (shell.host.command(name) ? `/usr/bin/${name}` : undefined);
}

function failing(status: number, message: string): Command {
  return ({ err }) => {
    err(`sh: ${message}\n`);
    return status;
  };
}

export function findProgram(shell: Shell, name: string): Command {
  const known = shell.host.command(name);
  if (known) return known;
  const located = locateProgram(shell, name);
  if (!located) {
    if (name.includes("/") || ABSENT_PROGRAMS.includes(name)) return failing(127, `${name}: not found`);
    throw new NotModelled(`the command ${name}`);
  }
  const path = shell.path(located);
  if (!((shell.files.stat(path)?.mode ?? 0) & 0o111)) return failing(126, `${name}: Permission denied`);
  const version = versionOfBinary(shell.files.read(path));
  if (!version) throw new NotModelled(`running ${path}, which is not k3s`);
  const tool = posix.basename(name);
  const asTool = ["kubectl", "crictl", "ctr"].includes(tool) ? [tool] : [];
  return (call) => k3sCommand({ ...call, args: [...asTool, ...call.args] }, version);
}
