import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { serviceStatus } from "../os/services";

interface Runtime {
  type: string;
  socket: string;
  program?: string;
  service?: string;
}

/** Whether an external runtime is on the machine, even if it is stopped or masked. */
export async function isRuntimeInstalled(machine: Machine, { program, service, socket }: Runtime): Promise<boolean> {
  if (!program && service) return (await serviceStatus(machine, service)).exists;
  const test = program ? sh`command -v ${program} >/dev/null` : sh`[ -S ${socket} ]`;
  return (await machine.attempt("looking for the container runtime", test)).status === 0;
}

export function notInstalled({ type, program, service, socket }: Runtime): { problem: string; fix: string } {
  if (!program && !service) {
    return { problem: `nothing listens on ${socket}`, fix: "Start the runtime, or name its unit in runtime.service." };
  }
  const snap = type === "docker" ? " k3s does not work with Docker's snap." : "";
  return {
    problem: `the container runtime ${program ?? service} is not installed`,
    fix: `Install it, or list its package in k3s:prep.packages.${snap}`,
  };
}

export function runtimeChangeRefusal(name: string): string {
  return `A node's pods cannot move to another runtime: remove ${name} from k3s:nodes, run \`pulumi up\`, and add it again.`;
}
