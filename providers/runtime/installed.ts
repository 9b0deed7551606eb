import type { Script } from "../remote/shell";
import { sh } from "../remote/shell";

interface Runtime {
  type: string;
  socket: string;
  program?: string;
  service?: string;
}

/** Succeeds when an external runtime is on the machine, even if it is stopped or masked. */
export function installedTest({ program, service, socket }: Runtime): Script {
  if (program) return sh`command -v ${program} >/dev/null`;
  return service ? sh`[ "$(systemctl show --value -p LoadState -- ${service})" != not-found ]` : sh`[ -S ${socket} ]`;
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
