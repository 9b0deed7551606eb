// Initializing a cluster, and changing its token.
import { passwordOf } from "../../../config/k3s-conventions";
import { allReported, Failure, progress, registerSecret } from "../../common/report";
import { findForeign } from "../../host/adoption/foreign";
import type { Source } from "../../host/artifacts/release";
import { storedToken } from "../../host/k3s/datastore";
import { k3s } from "../../host/k3s/paths";
import type { InstallInputs } from "../../host/k3s/settings";
import { hasJoined, k3sStateOf } from "../../host/k3s/state";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import { plannedInstallation, stageInstallation } from "../node/installation";
import { initializeCluster } from "../node/join";
import {
  configuredToken,
  dropTokenOverride,
  findRotatedToken,
  holdsToken,
  overrideToken,
  restartIfTokenRotated,
} from "../node/token";
import type { Peers } from "../peers";
import { isRestoring, restoreRequest } from "../restore-request";
import { awaitOtherServers } from "../rollout/health";
import { findApi, reachServer } from "../rollout/servers";
import { restore } from "./restore";

/** A server that holds data was the first in a run that did not finish, and carries on. */
async function chooseFirstServer(servers: InstallInputs[], dataDir: string): Promise<InstallInputs> {
  const states = await allReported(servers.map(async ({ node }) => k3sStateOf(await connect(node), "server", dataDir)));
  return (servers.find((_, index) => states[index]?.data) ?? servers[0]) as InstallInputs;
}

/** Initializes the cluster on one server: empty, or from the snapshot that is being restored. */
export async function bootstrap(servers: InstallInputs[], peers: Peers, source: Source): Promise<void> {
  const request = isRestoring(peers.servers) ? restoreRequest() : undefined;
  const first = await chooseFirstServer(servers, peers.dataDir);
  const machine = await connect(first.node);
  if (await findForeign(machine)) {
    if (request) throw new Failure(`${machine.name}: adopt this k3s with \`pulumi up\` before restoring onto it.`);
    return;
  }
  const installation = await plannedInstallation(machine, first, source);
  await stageInstallation(installation, source);
  const targets = servers.map(({ node }) => node);
  if (request) await restore(installation, targets, peers, request);
  else if (!(await hasJoined(machine))) await initializeCluster(installation, peers);
  // The cluster is there already, as after `--replace`, and the same run may bring a new token.
  else if (![undefined, passwordOf(first.token)].includes(await storedToken(machine, peers.dataDir)))
    await rotateToken(peers, first.token);
}

/** Has the datastore encrypted anew. Nodes take the new token when they restart, which their own resources see to. */
export async function rotateToken(peers: Peers, token: string): Promise<void> {
  registerSecret(token);
  const reached = await Promise.all(peers.servers.map(async (node) => ({ node, api: await reachServer(node) })));
  const servers = reached.flatMap(({ node, api }) => (api ? [{ node, machine: api.machine }] : []));

  // An interrupted run may have rotated it, which only the server that did so shows.
  const holds = await Promise.all(servers.map(({ machine }) => holdsToken(machine, peers.dataDir, token)));
  if (!holds.includes(true)) await rotate(peers, token);

  await allReported(
    servers.map(async ({ node, machine }) => (await hasJoined(machine)) && overrideToken(machine, node, token)),
  );

  // After a revert, a server's config file has this token already, so its own resource sees no reason to restart it.
  for (const { node, machine } of servers) {
    if (!(await hasJoined(machine)) || (await configuredToken(machine)) !== token) continue;
    const isRunning = (await k3sStateOf(machine, "server", peers.dataDir)).unit.running;
    if (isRunning) {
      await awaitOtherServers(peers, machine);
      await restartIfTokenRotated(machine, peers);
    }
    await dropTokenOverride(machine, node);
  }
}

async function rotate(peers: Peers, token: string): Promise<void> {
  const { machine } = await findApi(peers);
  // A run that was cut off may have rotated it here without seeing to it that k3s can start again.
  const rotated = await findRotatedToken(machine, peers.dataDir);
  const node = peers.servers.find(({ name }) => name === machine.name);
  if (rotated && node) {
    await awaitOtherServers(peers, machine);
    await overrideToken(machine, node, rotated.password);
  }
  await restartIfTokenRotated(machine, peers);
  progress(machine.name, "rotating the token");
  const [server, old = ""] = [`https://127.0.0.1:${peers.apiPort}`, await storedToken(machine, peers.dataDir)];
  const command = sh`K3S_TOKEN=${old} ${k3s(machine)} token rotate --data-dir ${peers.dataDir} --server ${server} ${`--new-token=${token}`}`;
  await machine.run("rotating the token", command);
}
