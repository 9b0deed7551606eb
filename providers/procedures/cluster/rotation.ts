// Changing the cluster's token. Nodes take the new one when they restart, which their own resources see to.
import * as z from "zod";
import { passwordOf } from "../../../config/k3s-conventions";
import { allReported, Failure, messageOf, progress, registerSecret } from "../../common/report";
import { reconcile, undoChanges } from "../../host/changes";
import { storedToken } from "../../host/k3s/datastore";
import { k3s } from "../../host/k3s/paths";
import type { InstallInputs } from "../../host/k3s/settings";
import { hasJoined, installOwner, k3sStateOf } from "../../host/k3s/state";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import {
  configuredToken,
  dropTokenOverride,
  findRotatedToken,
  isClusterToken,
  overrideToken,
  restartIfTokenRotated,
  tokenOverride,
} from "../node/token";
import { withLock } from "../lock";
import type { Peers } from "../peers";
import { awaitOtherServers } from "../rollout/health";
import { findApi, reachServer } from "../rollout/servers";

interface Server {
  node: Target;
  machine: Machine;
}

/** On the server that rotates, until all have the result. Meanwhile only its token file tells whether that happened. */
const rotatingMemo = memo("rotating", z.literal(true));

const rotatingOwner = ({ node }: Server): string => installOwner(node, "rotating");

export async function hasOtherToken(server: Target, token: string, { dataDir }: Peers): Promise<boolean> {
  const stored = await storedToken(await connect(server), dataDir);
  return stored !== undefined && stored !== passwordOf(token);
}

/** Sees to it that every server can start with the cluster's token. */
async function spread(servers: Server[], { dataDir }: Peers, token: string): Promise<void> {
  const give = async ({ node, machine }: Server): Promise<void> => {
    if (!(await hasJoined(machine))) return;
    const [override, configured, stored] = await Promise.all([
      tokenOverride(machine),
      configuredToken(machine),
      storedToken(machine, dataDir),
    ]);
    const isUntouched = !override && passwordOf(configured ?? "") === passwordOf(token) && stored === passwordOf(token);
    if (!isUntouched) await overrideToken(machine, node, token);
  };
  await allReported(servers.map(give));
  await allReported(servers.map((server) => undoChanges(server.machine, rotatingOwner(server))));
}

async function finishEarlierRotation(servers: Server[], peers: Peers): Promise<void> {
  for (const { machine } of servers) {
    const token = rotatingMemo.read(await ledgerOf(machine)) && (await storedToken(machine, peers.dataDir));
    if (token) return spread(servers, peers, token);
  }
}

/** Gives a server that runs with the cluster's token, when all are healthy. */
async function readyToRotate(servers: Server[], peers: Peers): Promise<Server> {
  const paused = peers.servers.find((server) => server.paused);
  if (paused) {
    throw new Failure(
      `${paused.name} is paused or in maintenance. After a change of the token it would turn the other nodes away, ` +
        "and could not start again. Bring it back or remove it first.",
    );
  }
  const { machine } = await findApi(peers);
  const server = servers.find(({ node }) => node.name === machine.name);
  if (!server) throw new Failure(`${machine.name}: it has only just come up. Run \`pulumi up\` again.`);
  // After the rotation, no server can join until another has restarted, which takes all the rest.
  await awaitOtherServers(peers, machine);
  const rotated = await findRotatedToken(machine, peers.dataDir);
  if (rotated) await overrideToken(machine, server.node, rotated.password);
  await restartIfTokenRotated(machine, peers, { inDoubt: true });
  return server;
}

async function adviceToPostpone(servers: Server[], { dataDir }: Peers): Promise<string> {
  for (const { machine } of servers) {
    const path = (await findRotatedToken(machine, dataDir))?.path ?? `${dataDir}/server/token`;
    if (await storedToken(machine, dataDir))
      return `\n${machine.name}: the token was not changed. To repair the cluster first, set k3s:token to the one in ${path} there.`;
  }
  return "";
}

async function rotate(servers: Server[], peers: Peers, token: string): Promise<void> {
  const server = await readyToRotate(servers, peers).catch(async (error) => {
    throw new Failure(messageOf(error) + (await adviceToPostpone(servers, peers).catch(() => "")));
  });
  const { machine } = server;
  progress(machine.name, "rotating the token");
  const [url, old = ""] = [`https://127.0.0.1:${peers.apiPort}`, await storedToken(machine, peers.dataDir)];
  const command = sh`K3S_TOKEN=${old} ${k3s(machine)} token rotate --data-dir ${peers.dataDir} --server ${url} ${`--new-token=${token}`}`;
  // Every server restarts after it, and none may be restarted by another run before it has been given the token.
  await withLock(
    peers,
    () => findApi(peers),
    async () => {
      await reconcile(machine, rotatingOwner(server), [rotatingMemo.set(true)]);
      await machine.run("rotating the token", command);
    },
  );
}

/** After a revert, a server's config file has the token already, so its own resource sees no reason to restart it. */
async function restartIfReverted({ node, machine }: Server, peers: Peers, token: string): Promise<void> {
  if (!(await tokenOverride(machine)) || (await configuredToken(machine)) !== token) return;
  if ((await k3sStateOf(machine, "server", peers.dataDir)).unit.running) await restartIfTokenRotated(machine, peers);
  await dropTokenOverride(machine, node);
}

/** It has no resource left to restart it, and until it has gone it would turn away the nodes that come with the new token. */
async function restartLeavingServer({ machine }: Server, peers: Peers): Promise<void> {
  if ((await k3sStateOf(machine, "server", peers.dataDir)).unit.running) await restartIfTokenRotated(machine, peers);
}

/** Has the datastore encrypted anew, unless an earlier run got that far. */
export async function rotateToken(peers: Peers, token: string, listed: InstallInputs[]): Promise<void> {
  registerSecret(token);
  const reached = await Promise.all(peers.servers.map(async (node) => ({ node, api: await reachServer(node) })));
  const servers = reached.flatMap(({ node, api }) => (api ? [{ node, machine: api.machine }] : []));

  await finishEarlierRotation(servers, peers);
  const machines = servers.map(({ machine }) => machine);
  if (!(await isClusterToken(machines, peers.dataDir, token))) await rotate(servers, peers, token);
  await spread(servers, peers, token);
  for (const server of servers) {
    const isListed = listed.some(({ node }) => node.name === server.node.name);
    await (isListed ? restartIfReverted(server, peers, token) : restartLeavingServer(server, peers));
  }
}
