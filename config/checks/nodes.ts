// Checks of the list of nodes, and of the k3s flags that each role and node is given.
import { canonicalHost } from "../addresses";
import type { ClusterConfig, NodeConfig } from "../cluster";
import { serversOf } from "../cluster";
import { flagsOfOtherRole, mustBeEqualOnAllServers } from "../flags";
import type { Layer } from "../layers";
import { originOf } from "../layers";
import type { Path, Problem } from "../problems";
import { compareReleases, minorOf } from "../version";

const DATASTORE = ["type", "endpoint", "allowEvenServers"].map((key) => ["datastore", key]);

function checkMaintenance(cluster: ClusterConfig): Problem[] {
  const servers = serversOf(cluster);
  const [held, second] = servers.filter((server) => server.maintenance);
  if (!held) return [];
  const refuse = ({ name }: NodeConfig, message: string): Problem[] => [
    { path: ["nodes", name, "maintenance"], message, restsOn: DATASTORE },
  ];
  if (second) return refuse(second, `is set on the server ${held.name} too; only one server may be down at a time`);
  const inUse = servers.filter((server) => !server.paused).length;
  if (inUse === 0)
    return refuse(held, "would leave no server; remove it, and expect the API to be down while you work");
  if (cluster.datastore.type !== "etcd" || inUse > servers.length / 2) return [];
  return refuse(
    held,
    `would leave ${inUse} of ${servers.length} servers, too few for etcd's quorum; add or unpause a server first`,
  );
}

export function checkServerCount(cluster: ClusterConfig): Problem[] {
  const { type, allowEvenServers } = cluster.datastore;
  const servers = serversOf(cluster);
  const refuse = (message: string): Problem[] => [
    { path: ["nodes"], message, restsOn: servers.length > 0 ? DATASTORE : [] },
  ];
  if (servers.length === 0) return refuse("has no server; set role: server on at least one node");
  const ofMaintenance = checkMaintenance(cluster);
  if (ofMaintenance.length > 0) return ofMaintenance;
  if (servers.every((server) => server.paused))
    return refuse("has every server paused; remove paused from at least one");
  if (type === "sqlite" && servers.length > 1) {
    return refuse(
      `has ${servers.length} servers, but SQLite allows only one; remove k3s:datastore to use embedded etcd`,
    );
  }
  if (type === "etcd" && servers.length % 2 === 0 && !allowEvenServers) {
    return refuse(
      `has ${servers.length} servers, which tolerate no more failures than ${servers.length - 1} would; ` +
        "use an odd number, or set k3s:datastore.allowEvenServers while you remove servers",
    );
  }
  return [];
}

function repeats(nodes: NodeConfig[], field: string, valuesOf: (node: NodeConfig) => string[]): Problem[] {
  const firstUser = new Map<string, string>();
  return nodes.flatMap((node) =>
    valuesOf(node).flatMap((value) => {
      const other = firstUser.get(value);
      firstUser.set(value, other ?? node.name);
      if (!other) return [];
      const restsOn = [node.name, other].flatMap((name) =>
        ["port", "proxyJump"].map((key) => ["nodes", name, "ssh", key]),
      );
      return [{ path: ["nodes", node.name, field], message: `is also the ${field} of ${other}`, restsOn }];
    }),
  );
}

function sshRoute({ ssh: { host, port = 22, proxyJump = "" } }: NodeConfig): string[] {
  return typeof host === "string" && host ? [`${proxyJump} ${canonicalHost(host)} ${port}`] : [];
}

/** Kubernetes's skew policy: servers within one minor, and an agent no newer than any server and at most three older. */
function versionSkewProblem(node: NodeConfig, cluster: ClusterConfig, oldestServer: number): string | undefined {
  const lag = minorOf(cluster.version) - minorOf(node.version);
  if (compareReleases(node.version, cluster.version) > 0)
    return "is newer than k3s:version; remove it, or raise k3s:version";
  if (lag > (node.role === "server" ? 1 : 3))
    return `is ${lag} minor versions behind k3s:version, which Kubernetes does not support; upgrade this node first`;
  if (node.role === "agent" && minorOf(node.version) > oldestServer) {
    return "would be newer than a server that is kept on an older version; set the same version on this agent";
  }
  return undefined;
}

/** An older release would not read the drop-in that names the server to join, and would start a cluster of its own. */
const OLDEST_RELEASE = "v1.21.0+k3s1";

function checkOldestRelease(release: string, path: Path): Problem[] {
  if (compareReleases(release, OLDEST_RELEASE) >= 0) return [];
  return [{ path, message: `must be ${OLDEST_RELEASE} or later; an older k3s does not read config.yaml.d` }];
}

const rolePaths = ({ layers }: NodeConfig): Path[] => layers.map(({ path }) => [...path, "role"]);

export function checkNodes(cluster: ClusterConfig): Problem[] {
  const oldestServer = Math.min(...serversOf(cluster).map((server) => minorOf(server.version)));
  const ofNode = (node: NodeConfig): Problem[] => {
    const path = ["nodes", node.name];
    const problems: Problem[] = [];
    if (node.ssh.host === "") problems.push({ path: [...path, "host"], message: "is required" });
    const skew = versionSkewProblem(node, cluster, oldestServer);
    const versionPath = [...originOf(node, ({ version }) => version), "version"];
    if (skew) problems.push({ path: versionPath, message: skew, restsOn: [["version"], ...rolePaths(node)] });
    if (node.version !== cluster.version) problems.push(...checkOldestRelease(node.version, versionPath));
    if (!cluster.removal.lost.includes(node.name)) return problems;
    const message = `lists ${node.name}, which is still in k3s:nodes; remove it there, or pause the node instead`;
    return [...problems, { path: ["removal", "lost"], message }];
  };
  return [
    ...checkOldestRelease(cluster.version, ["version"]),
    ...cluster.nodes.flatMap(ofNode),
    ...repeats(cluster.nodes, "host", sshRoute),
    ...repeats(cluster.nodes, "address", (node) => node.address?.map(canonicalHost) ?? []),
  ];
}

const isForAllServers = (flag: string): boolean => mustBeEqualOnAllServers(flag) || flag === "https-listen-port";

function checkLayerFlags(node: NodeConfig, { path, settings: { config = {} }, unset }: Layer): Problem[] {
  const inherited = node.layers[0]?.settings.config ?? {};
  const isUnset = (flag: string): boolean =>
    unset.some((name) => name === "config" || `${name}.`.startsWith(`config.${flag}.`));
  const ofServer = [
    ...Object.keys(config)
      .filter(isForAllServers)
      .map((flag) => ({
        path: [...path, "config", flag],
        message: "must be the same on all servers; move it to k3s:serverConfig",
      })),
    ...Object.keys(inherited)
      .filter(isForAllServers)
      .filter(isUnset)
      .map((flag) => ({
        path: [...path, "unset"],
        message: `takes away ${flag}, which must be the same on all servers`,
      })),
  ];
  const problems = [
    ...flagsOfOtherRole(config, node.role, [...path, "config"]),
    ...(node.role === "server" ? ofServer : []),
  ];
  return problems.map((problem) => ({ ...problem, restsOn: rolePaths(node) }));
}

export function checkFlags(cluster: ClusterConfig): Problem[] {
  const { serverConfig, agentConfig, datastore, backup } = cluster;
  const problems = [
    ...flagsOfOtherRole(serverConfig, "server", ["serverConfig"]),
    ...flagsOfOtherRole(agentConfig, "agent", ["agentConfig"]),
    ...cluster.nodes.flatMap((node) => node.layers.slice(1).flatMap((layer) => checkLayerFlags(node, layer))),
  ];
  if (datastore.type !== "etcd" && Object.keys(backup).length > 0) {
    problems.push({
      path: ["backup"],
      message: "needs embedded etcd, because k3s does not schedule snapshots of other datastores; remove it",
    });
  }
  return problems;
}
