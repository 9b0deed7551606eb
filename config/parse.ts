import { checkAddons } from "./checks/addons";
import { checkFlags } from "./checks/flags";
import { checkNodes, checkServerCount } from "./checks/nodes";
import { checkPrep } from "./checks/prep";
import { checkProxmox } from "./checks/proxmox";
import { checkRanges } from "./checks/ranges";
import { checkRuntime } from "./checks/runtime";
import type { ClusterConfig } from "./cluster";
import { resolveCluster } from "./cluster";
import { ConfigError, parseMost } from "./problems";
import { schema } from "./schema";
import { isMap } from "./values";

export const MOST_NODES = 5000;

const CHECKS = [checkNodes, checkFlags, checkRanges, checkPrep, checkRuntime, checkAddons, checkProxmox];

/** Validates a configuration, and throws one `ConfigError` that holds every mistake. */
export function parseCluster(input: unknown, { whole = true } = {}): ClusterConfig {
  const listed = isMap(input) && isMap(input.nodes) ? Object.keys(input.nodes).length : 0;
  if (listed > MOST_NODES) {
    throw new ConfigError([{ path: ["nodes"], message: `lists ${listed} nodes; the limit is ${MOST_NODES}` }]);
  }
  const { value: settings, problems } = parseMost(schema, input, { version: "v1.34.3" });
  if (!settings) throw new ConfigError(problems);

  const cluster = resolveCluster(settings);
  const broken = problems.map(({ path }) => path);
  // A mistaken value was left out of `settings`; what follows from its absence is no further mistake.
  const isEcho = (path: readonly unknown[]): boolean =>
    broken.some((other) => other.length <= path.length && other.every((step, index) => step === path[index]));
  const countable = whole && Object.keys(settings.nodes).length === listed && !isEcho(["datastore"]);
  const checks = countable ? [checkServerCount, ...CHECKS] : CHECKS;
  problems.push(...checks.flatMap((check) => check(cluster)).filter(({ path }) => !isEcho(path)));
  if (problems.length > 0) throw new ConfigError(problems);
  return cluster;
}
