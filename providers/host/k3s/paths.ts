// Where k3s lives on a node: the places and names of its own documentation.
import type { Role } from "../../../config/flags";
import type { Facts } from "../../ssh/facts";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";

/** The places that differ between systems, such as those with a read-only /usr. */
export interface K3sPaths {
  /** It must be writable. */
  prefix: string;
  /** For the binary, and the links to it that stand for kubectl, crictl and ctr. */
  programs: string;
  binary: string;
}

const USUAL_PATHS: K3sPaths = { prefix: "/usr/local", programs: "/usr/local/bin", binary: "/usr/local/bin/k3s" };
const IN_OPT: K3sPaths = { prefix: "/opt", programs: "/opt/bin", binary: "/opt/bin/k3s" };

/** The one place that chooses them, as k3s's installer would. Preflight refuses a prefix that cannot be written. */
export const pathsOf = (facts: Facts): K3sPaths => (facts.usesOptBin ? IN_OPT : USUAL_PATHS);

/** The start of a k3s command line on this machine. */
export function k3s(machine: Machine): Script {
  return sh`${pathsOf(machine.facts).binary}`;
}

// k3s itself looks in these, on any system.
export const CONFIG_DIRECTORY = "/etc/rancher/k3s";
export const CONFIG_FILE = `${CONFIG_DIRECTORY}/config.yaml`;
export const DROP_INS = `${CONFIG_FILE}.d`;
export const ADMIN_KUBECONFIG = `${CONFIG_DIRECTORY}/k3s.yaml`;
export const REGISTRIES_FILE = `${CONFIG_DIRECTORY}/registries.yaml`;
export const NODE_DIRECTORY = "/etc/rancher/node";

export function serviceOf(role: Role): string {
  return role === "server" ? "k3s.service" : "k3s-agent.service";
}

export function imagesPath(dataDir: string, archive: string): string {
  return `${dataDir}/agent/images/${archive}`;
}
