// Initializing a cluster.
import { allReported, Failure } from "../../common/report";
import { TimedOut } from "../../common/wait";
import { findForeign } from "../../host/adoption/foreign";
import type { Source } from "../../host/artifacts/release";
import type { InstallInputs } from "../../host/k3s/settings";
import { hasJoined, installedVersion, k3sStateOf } from "../../host/k3s/state";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { withLockIfApiIsUp } from "../lock";
import { versionRefusal } from "../node/decide";
import { chooseFlannelInterface } from "../node/flannel-interface";
import type { Installation } from "../node/installation";
import { stagedInstallation } from "../node/installation";
import { initializeCluster, resumeMember } from "../node/join";
import type { Peers } from "../peers";
import { isRestoring, restoreRequest } from "../restore-request";
import { readyServer, START_AGAIN } from "../rollout/servers";
import { restore } from "./restore";

export interface Founders {
  /** The listed servers that are not paused. */
  servers: InstallInputs[];
  /** The listed agents that are not paused. */
  agents: Target[];
  /** The nodes that have passed preflight in this run or an earlier one. In an adoption, all that are listed. */
  mayHaveK3s: string[];
  peers: Peers;
  source: Source;
}

async function withData<Server extends { node: Target }>(
  servers: Server[],
  { dataDir }: Peers,
): Promise<Server | undefined> {
  const states = await allReported(servers.map(async ({ node }) => k3sStateOf(await connect(node), "server", dataDir)));
  return servers.find((_, index) => states[index]?.data);
}

/** The cluster may be on a server that is leaving or paused. A second one would then take its place. */
async function findOtherHolder({ servers, mayHaveK3s, peers }: Founders): Promise<Target | undefined> {
  const others = peers.servers.filter(({ name }) => !servers.some(({ node }) => node.name === name));
  const leaving = await withData(
    others.filter(({ paused }) => !paused).map((node) => ({ node })),
    peers,
  );
  if (leaving) return leaving.node;
  const paused = others.find(({ name, paused }) => paused && mayHaveK3s.includes(name));
  if (!paused) return undefined;
  throw new Failure(
    `${paused.name} is paused and may hold the cluster's data, so no new cluster is initialized. ` +
      "Remove its `paused`. If it is permanently lost, remove it from k3s:nodes and list it in k3s:removal.lost.",
  );
}

/** Its servers were wiped, or taken off the list while the state had lost them. */
async function refuseBesideAgents({ agents }: Founders): Promise<void> {
  const joined = await allReported(agents.map(async (agent) => hasJoined(await connect(agent))));
  const names = agents.filter((_, index) => joined[index]).map(({ name }) => name);
  if (names.length === 0) return;
  throw new Failure(
    `${names.join(", ")}: in a cluster whose data is on no listed server, so no second one is initialized. ` +
      `To take it back, list that cluster's servers in k3s:nodes. ${START_AGAIN}`,
  );
}

/** A k3s whose first start failed may have come up by itself since, and the version may have been edited. */
async function requireUpgradePath(machine: Machine, wanted: InstallInputs): Promise<void> {
  const reason = versionRefusal(wanted, { version: await installedVersion(machine) }, { waive: [] });
  if (reason) throw new Failure(`${machine.name}: ${reason} To start over, run \`pulumi destroy\` first.`);
}

/** The other servers that hold etcd's data and have not been started on it, as after `removal.keepData`. */
async function keptMembers({ servers, peers, source }: Founders, first: InstallInputs): Promise<Installation[]> {
  const prepare = async (server: InstallInputs): Promise<Installation[]> => {
    const machine = await connect(server.node);
    const { data } = await k3sStateOf(machine, "server", peers.dataDir);
    if (data !== "etcd" || (await hasJoined(machine)) || (await findForeign(machine))) return [];
    await requireUpgradePath(machine, server);
    await chooseFlannelInterface(machine, server, peers, { isFirst: true });
    return [await stagedInstallation(machine, server, source)];
  };
  return (await allReported(servers.filter((server) => server !== first).map(prepare))).flat();
}

/** Starts the cluster on data that is there already. etcd answers only once most of its members run. */
async function resumeCluster(first: Installation, founders: Founders): Promise<void> {
  const { machine, inputs, dataDir } = first;
  await requireUpgradePath(machine, inputs);
  const others = await keptMembers(founders, inputs);
  const advice =
    "If its data is from an earlier cluster with several servers, most of them must be listed and still have theirs. " +
    `Otherwise restore a snapshot with \`k3s-pulumi restore\`, or run \`pulumi destroy\` and move ${dataDir} away.`;
  const withAdvice = (error: unknown): never => {
    throw error instanceof TimedOut ? new Failure(`${error.message}\n${advice}`) : error;
  };
  const { peers } = founders;
  const startAll = (): Promise<void[]> =>
    allReported([
      initializeCluster(first, peers).catch(withAdvice),
      ...others.map((other) => resumeMember(other, first, peers)),
    ]);
  // After a first start that failed, k3s may have come up by itself.
  await withLockIfApiIsUp(peers, () => readyServer(peers), startAll);
}

/**
 * Initializes the cluster on one server: empty, or from the snapshot that is being restored. If this stack's cluster is
 * there already, as after `--replace`, it gives a server that holds it.
 */
export async function bootstrap(founders: Founders): Promise<Target | undefined> {
  const { servers, peers, source } = founders;
  const request = isRestoring(peers.servers) ? restoreRequest() : undefined;
  // A server that holds data was the first in a run that did not finish, and carries on.
  const holder = await withData(servers, peers);
  const first = (holder ?? servers[0]) as InstallInputs;
  const machine = await connect(first.node);
  if (await findForeign(machine)) {
    if (request) throw new Failure(`${machine.name}: adopt this k3s with \`pulumi up\` before restoring onto it.`);
    return undefined;
  }
  const isEmbedded = first.datastore !== "external";
  if (isEmbedded && !holder && !request) {
    const otherHolder = await findOtherHolder(founders);
    if (otherHolder) return otherHolder;
    await refuseBesideAgents(founders);
  }

  await chooseFlannelInterface(machine, first, peers, { isFirst: true });
  const installation = await stagedInstallation(machine, first, source);
  const targets = servers.map(({ node }) => node);
  if (request) await restore(installation, targets, peers, request);
  else if (await hasJoined(machine)) return first.node;
  else if (holder) await resumeCluster(installation, founders);
  else await initializeCluster(installation, peers);
  return undefined;
}
