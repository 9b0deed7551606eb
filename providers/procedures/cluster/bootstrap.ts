// Initializing a cluster, and changing its token.
import { allReported, Failure, progress, registerSecret } from "../../common/report";
import { findForeign } from "../../host/adoption/foreign";
import type { Source } from "../../host/artifacts/release";
import { storedToken } from "../../host/k3s/datastore";
import { k3s } from "../../host/k3s/paths";
import type { InstallInputs } from "../../host/k3s/settings";
import { hasJoined, k3sStateOf } from "../../host/k3s/state";
import type { Api } from "../../kubernetes/api";
import { connect } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import { plannedInstallation, stageInstallation } from "../node/installation";
import { initializeCluster } from "../node/join";
import type { Peers } from "../peers";
import { isRestoring, restoreRequest } from "../restore-request";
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
}

/** Has the datastore encrypted anew. Nodes take the new token when they restart, which their own resources see to. */
export async function rotateToken(peers: Peers, token: string): Promise<void> {
  registerSecret(token);
  const tokenOf = async (api: Api | undefined): Promise<string | undefined> =>
    api && storedToken(api.machine, peers.dataDir);
  // An interrupted run may have rotated it, which only the server that did so shows.
  if ((await Promise.all(peers.servers.map((server) => reachServer(server).then(tokenOf)))).includes(token)) return;
  const api = await findApi(peers);
  progress(api.machine.name, "rotating the token");
  const server = `https://127.0.0.1:${peers.apiPort}`;
  const rotate = sh`K3S_TOKEN=${(await tokenOf(api)) ?? ""} ${k3s(api.machine)} token rotate --data-dir ${peers.dataDir} --server ${server} ${`--new-token=${token}`}`;
  await api.machine.run("rotating the token", rotate);
}
