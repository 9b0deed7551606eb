import { checkAddons } from "./checks/addons";
import { checkFlags } from "./checks/flags";
import { checkNodes, checkServerCount } from "./checks/nodes";
import { checkPrep } from "./checks/prep";
import { checkProxmox } from "./checks/proxmox";
import { checkRanges } from "./checks/ranges";
import { checkRuntime } from "./checks/runtime";
import type { ClusterConfig } from "./cluster";
import { resolveCluster } from "./cluster";
import type { Path, Problem } from "./problems";
import { ConfigError, parseMost, startsWith } from "./problems";
import { schema } from "./schema";
import { alteredNumbersIn } from "./unquoted-numbers";
import { isMap } from "./values";

export const MAX_NODES = 5000;

const CHECKS = [checkNodes, checkFlags, checkRanges, checkPrep, checkRuntime, checkAddons, checkProxmox];

/** Stands in for required keys, so that the lack of one hides no other mistake. */
function withStandIns(input: unknown): unknown {
  if (!isMap(input)) return input;
  const withRole = (node: unknown): unknown => (isMap(node) || !node ? { role: "agent", ...(node as object) } : node);
  const nodes = isMap(input.nodes)
    ? Object.fromEntries(Object.entries(input.nodes).map(([name, node]) => [name, withRole(node)]))
    : input.nodes;
  return { version: "v1.34.3", ...input, nodes };
}

/** Validates a configuration, and throws one `ConfigError` that holds every mistake. */
export function parseCluster(input: unknown, { whole = true } = {}): ClusterConfig {
  const listed = isMap(input) && isMap(input.nodes) ? Object.keys(input.nodes) : [];
  if (listed.length > MAX_NODES) {
    throw new ConfigError([{ path: ["nodes"], message: `lists ${listed.length} nodes; the limit is ${MAX_NODES}` }]);
  }
  const { value: settings, problems: found, unsound } = parseMost(schema, input, withStandIns);
  const altered = alteredNumbersIn(input).filter(({ path }) => path[0] !== "version");
  const problems = [...altered, ...found.filter(({ path }) => !altered.some((other) => startsWith(path, other.path)))];
  if (!settings) throw new ConfigError(problems);

  const cluster = resolveCluster(settings);
  // A mistaken value was left out of `settings`; what follows from its absence is no further mistake.
  const isUnsound = (path: Path): boolean => unsound.some((other) => startsWith(path, other));
  const isEcho = ({ path, restsOn = [] }: Problem): boolean => [path, ...restsOn].some(isUnsound);
  const rolesAreKnown =
    !listed.some((name) => isUnsound(["nodes", name, "role"])) && !unsound.some(([key]) => key === "proxmox");
  const checks = whole && rolesAreKnown ? [checkServerCount, ...CHECKS] : CHECKS;
  problems.push(...checks.flatMap((check) => check(cluster)).filter((problem) => !isEcho(problem)));
  if (problems.length > 0) throw new ConfigError(problems);
  return cluster;
}
