import type { ClusterConfig, NodeConfig } from "../cluster";
import { flagsOfOtherRole, mustBeEqualOnAllServers } from "../flags";
import type { Problem } from "../problems";

function checkOwnFlags({ name, role, config }: NodeConfig): Problem[] {
  const path = ["nodes", name, "config"];
  const shared = Object.keys(config).filter((flag) => mustBeEqualOnAllServers(flag) || flag === "https-listen-port");
  const problems = [
    ...flagsOfOtherRole(config, role, path),
    ...(role === "server" ? shared : []).map((flag) => ({
      path: [...path, flag],
      message: "must be the same on all servers; move it to k3s:serverConfig",
    })),
  ];
  return problems.map((problem) => ({ ...problem, restsOn: [["nodes", name, "role"]] }));
}

export function checkFlags(cluster: ClusterConfig): Problem[] {
  const { serverConfig, agentConfig, datastore, backup } = cluster;
  const problems = [
    ...flagsOfOtherRole(serverConfig, "server", ["serverConfig"]),
    ...flagsOfOtherRole(agentConfig, "agent", ["agentConfig"]),
    ...cluster.nodes.flatMap(checkOwnFlags),
  ];
  if (datastore.type !== "etcd" && Object.keys(backup).length > 0) {
    problems.push({
      path: ["backup"],
      message: "needs embedded etcd, because k3s does not schedule snapshots of other datastores; remove it",
    });
  }
  return problems;
}
