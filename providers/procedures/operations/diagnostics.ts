// What is read from the nodes and the API for a support bundle. It changes nothing, and may still hold secrets.
import { messageOf } from "../../common/report";
import { CONFIG_DIRECTORY, CONFIG_FILE, DROP_INS, k3s, NODE_DIRECTORY, serviceOf } from "../../host/k3s/paths";
import { storedToken } from "../../host/k3s/datastore";
import { servicesOf } from "../../host/os/services";
import type { Api } from "../../kubernetes/api";
import type { Result } from "../../ssh/connection";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import type { Member } from "./jobs";

/** Text by file name. */
export type Files = Record<string, string>;

export interface NodeDiagnostics {
  files: Files;
  /** k3s's YAML files, by their paths below its config directory. */
  configs: Files;
  /** Secrets that are on the machine, and may be in no state. */
  secrets: string[];
}

const MOST_LOG_LINES = 20_000;
const SECONDS = 30;

function textOf({ status, stdout, stderr }: Result): string {
  return [stdout.trimEnd(), stderr.trimEnd(), status !== 0 && `(exit status ${status})`].filter(Boolean).join("\n");
}

/** Each command with its output. One that fails or hangs, as `df` does on a dead NFS server, stops no other. */
async function transcript(machine: Machine, commands: Script[]): Promise<string> {
  const run = async (command: Script): Promise<string> => {
    const result = await machine.attempt("collecting diagnostics", sh`timeout -s KILL ${SECONDS} ${command}`);
    return `$ ${command.toString()}\n${textOf(result)}\n`;
  };
  return (await Promise.all(commands.map(run))).join("\n");
}

/** The second is for BusyBox. */
const orElse = (usual: string, plain: string): Script => sh`sh -c ${`${usual} 2>/dev/null || exec ${plain}`}`;
const diskUse = (option: string): Script => orElse(`df ${option} -l -x overlay -x tmpfs`, `df ${option}`);

async function configsOf(machine: Machine): Promise<Files> {
  const list = sh`for path in ${CONFIG_FILE} ${DROP_INS}/*.yaml ${DROP_INS}/*.yml ${CONFIG_DIRECTORY}/registries.yaml; do
  if [ -f "$path" ]; then echo "$path"; fi
done`;
  const paths = (await machine.run("listing k3s's config", list)).split("\n").filter(Boolean);
  const read = async (path: string): Promise<[string, string]> => [
    path.slice(CONFIG_DIRECTORY.length + 1),
    await machine.ask("reading k3s's config", sh`cat ${path}`),
  ];
  return Object.fromEntries(await Promise.all(paths.map(read)));
}

export async function diagnoseNode(
  machine: Machine,
  { role }: Member,
  { dataDir, since }: { dataDir: string; since: string },
): Promise<NodeDiagnostics> {
  const [services, service] = [servicesOf(machine.facts), serviceOf(role)];
  const system = [sh`date -u`, sh`uptime`, sh`free -m`, ...["-h", "-i"].map(diskUse)];
  const [versions, resources, network, status, kernel, log, configs, token, password] = await Promise.all([
    transcript(machine, [sh`${k3s(machine)} --version`, sh`uname -a`, sh`cat /etc/os-release`]),
    transcript(machine, [...system, sh`cat /proc/swaps`, sh`cat /proc/modules`]),
    transcript(machine, [
      sh`ip address`,
      sh`ip route`,
      sh`ip -6 route`,
      orElse("ss -ltun", "netstat -ltun"),
      sh`cat /etc/resolv.conf`,
    ]),
    transcript(machine, services.describe(service)),
    transcript(machine, [orElse("dmesg --level=emerg,alert,crit,err,warn", "dmesg")]),
    services.readLog(machine, service, { since, lines: MOST_LOG_LINES }),
    configsOf(machine),
    role === "server" ? storedToken(machine, dataDir) : undefined,
    machine.ask("reading the node's password", sh`cat ${NODE_DIRECTORY}/password`),
  ]);
  return {
    files: {
      "versions.txt": versions,
      "system.txt": resources,
      "network.txt": network,
      "service.txt": status,
      "kernel.log": kernel,
      "k3s.log": log.text,
    },
    configs,
    secrets: [token ?? "", password.trim()].filter(Boolean),
  };
}

/** Tables and not whole objects, since a pod's spec can hold a secret. */
const QUESTIONS = {
  "readyz.txt": ["get", "--raw", "/readyz?verbose"],
  "version.json": ["get", "--raw", "/version"],
  "nodes.json": ["get", "nodes", "-o", "json"],
  "pods.txt": ["get", "pods", "--all-namespaces", "-o", "wide"],
  "workloads.txt": ["get", "deployments,daemonsets,statefulsets,poddisruptionbudgets", "--all-namespaces"],
  "events.txt": ["get", "events", "--all-namespaces", "--sort-by=.lastTimestamp"],
};

export async function diagnoseCluster(api: Api): Promise<Files> {
  const ask = async ([file, args]: [string, string[]]): Promise<[string, string]> => [
    file,
    `${await api.attempt("asking the API", args).then(textOf, messageOf)}\n`,
  ];
  return Object.fromEntries(await Promise.all(Object.entries(QUESTIONS).map(ask)));
}
