// From the arguments of a component to a validated configuration.
import { checkAddons } from "./checks/addons";
import { checkGroups, missingRoles } from "./checks/groups";
import { checkMounts } from "./checks/mounts";
import { checkFlags, checkNodes, checkServerCount } from "./checks/nodes";
import { checkPrep } from "./checks/prep";
import { checkProxmox } from "./checks/proxmox";
import { checkRanges } from "./checks/ranges";
import { checkRuntime } from "./checks/runtime";
import type { ClusterConfig } from "./cluster";
import { resolveCluster } from "./cluster";
import type { FlagArgs, Role } from "./flags";
import { localPath } from "./local-path";
import type { Path, Problem } from "./problems";
import { ConfigError, parseMost, startsWith } from "./problems";
import type { ClusterArgs } from "./schema";
import { schema } from "./schema";
import { alteredNumbersIn, parseAsText, replaceAlteredNumbers } from "./unquoted-numbers";
import { isMap } from "./values";
import { parseYaml, readText } from "./yaml-file";

export const MAX_NODES = 5000;

const CHECKS = [
  checkGroups,
  checkNodes,
  checkFlags,
  checkRanges,
  checkPrep,
  checkMounts,
  checkRuntime,
  checkAddons,
  checkProxmox,
];

/** Fills in required keys, so that a missing one does not hide other errors. */
function withPlaceholders(input: unknown): unknown {
  return isMap(input) ? { version: "v1.34.3", ...input } : input;
}

/** Validates a configuration, and throws one `ConfigError` that holds every error. */
export function parseCluster(input: unknown, { whole = true } = {}): ClusterConfig {
  const listed = isMap(input) && isMap(input.nodes) ? Object.keys(input.nodes) : [];
  if (listed.length > MAX_NODES) {
    throw new ConfigError([{ path: ["nodes"], message: `lists ${listed.length} nodes; the limit is ${MAX_NODES}` }]);
  }
  const { value: settings, problems: found, invalid } = parseMost(schema, input, withPlaceholders);
  const altered = alteredNumbersIn(input).filter(({ path }) => path[0] !== "version");
  const problems = [...altered, ...found.filter(({ path }) => !altered.some((other) => startsWith(path, other.path)))];
  if (!settings) throw new ConfigError(problems);

  const cluster = resolveCluster(settings);
  // An invalid value was left out of `settings`. What follows from its absence is not a further error.
  const isInvalid = (path: Path): boolean => invalid.some((other) => startsWith(path, other));
  const isConsequence = ({ path, restsOn = [] }: Problem): boolean => [path, ...restsOn].some(isInvalid);
  const roleless = missingRoles(cluster);
  problems.push(...roleless.filter((problem) => !isConsequence(problem)));
  invalid.push(...roleless.map(({ path }) => path));
  const mayDecideRole = ([key, , field = "role"]: Path): boolean =>
    key === "proxmox" || ((key === "nodes" || key === "groups") && (field === "role" || field === "groups"));
  const rolesAreKnown = !invalid.some(mayDecideRole);
  const checks = whole && rolesAreKnown ? [checkServerCount, ...CHECKS] : CHECKS;
  problems.push(...checks.flatMap((check) => check(cluster)).filter((problem) => !isConsequence(problem)));
  if (problems.length > 0) throw new ConfigError(problems);
  return cluster;
}

function readNodes(path: string): Record<string, unknown> {
  const source = readText(path);
  const read = parseYaml(source, { stringKeys: true });
  const nodes = replaceAlteredNumbers(read, parseAsText(source), (typed) => typed);
  if (!isMap(nodes)) throw new Error("it must be a map of node names to nodes, as under k3s:nodes");
  return nodes;
}

/** Pulumi cannot pass more than 128 KiB of config to a program, so a large cluster lists its nodes in a file. */
export function withNodesFile(input: Record<string, unknown>): Record<string, unknown> {
  const { nodesFile, nodes } = input;
  if (typeof nodesFile !== "string" || nodesFile === "" || (nodes && !isMap(nodes))) return input;
  const listed = isMap(nodes) ? nodes : {};
  try {
    const more = readNodes(localPath(nodesFile));
    const twice = Object.keys(listed).filter((name) => Object.hasOwn(more, name));
    if (twice.length > 0) throw new Error(`k3s:nodes also lists ${twice.join(", ")}; list each node only once`);
    return { ...input, nodes: { ...more, ...listed } };
  } catch (error) {
    throw new ConfigError([{ path: ["nodesFile"], message: `cannot use ${nodesFile}: ${(error as Error).message}` }]);
  }
}

type NodeArgs = NonNullable<ClusterArgs["nodes"]>[string];

const OF_THE_NODE = ["host", "address", "interface", "labels", "taints"] as const;

type NotForOneNode = "nodes" | "groups" | "nodesFile" | "serverConfig" | "agentConfig" | "addons" | "proxmox" | "adopt";

/** The arguments of a component that is used without `Cluster`: a node's keys and the cluster's, side by side. */
export interface StandaloneNodeArgs
  extends Pick<NodeArgs, (typeof OF_THE_NODE)[number]>, Omit<ClusterArgs, NotForOneNode> {
  /** k3s flags by their own names. */
  config?: FlagArgs;
}

/** The component's name is the node's key. */
export function parseStandaloneNode(name: string, role: Role, { config, ...args }: StandaloneNodeArgs): ClusterConfig {
  const isOfTheNode = ([key]: [string, unknown]): boolean => OF_THE_NODE.some((own) => own === key);
  const entries = Object.entries(args);
  const node = { ...Object.fromEntries(entries.filter(isOfTheNode)), role };
  const rest = Object.fromEntries(entries.filter((entry) => !isOfTheNode(entry)));
  return parseCluster({ ...rest, [`${role}Config`]: config, nodes: { [name]: node } }, { whole: false });
}
