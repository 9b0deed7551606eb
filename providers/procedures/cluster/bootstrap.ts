// Initializing a cluster.
import { passwordOf } from "../../../config/k3s-conventions";
import { allReported, Failure } from "../../common/report";
import { findForeign } from "../../host/adoption/foreign";
import type { Source } from "../../host/artifacts/release";
import { storedToken } from "../../host/k3s/datastore";
import type { InstallInputs } from "../../host/k3s/settings";
import { hasJoined, k3sStateOf } from "../../host/k3s/state";
import { connect } from "../../ssh/pool";
import { plannedInstallation, stageInstallation } from "../node/installation";
import { initializeCluster } from "../node/join";
import type { Peers } from "../peers";
import { isRestoring, restoreRequest } from "../restore-request";
import { restore } from "./restore";
import { rotateToken } from "./rotation";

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
    await rotateToken(peers, first.token, servers);
}
