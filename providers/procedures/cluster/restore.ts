// Initializing the cluster again from a snapshot. The other servers then find no data of their own, and join.
import { sha256 } from "../../common/fingerprint";
import { allReported, Failure, messageOf, progress } from "../../common/report";
import { stage, stagedPath } from "../../host/artifacts/stage";
import { isCompressed, loadEtcd, loadEtcdFromS3, loadSqlite, unzipSnapshot } from "../../host/k3s/snapshot-loading";
import { Api } from "../../kubernetes/api";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { writeJoin } from "../join-file";
import type { Installation } from "../node/installation";
import { initializeCluster } from "../node/join";
import { dropTokenOverride } from "../node/token";
import type { Peers } from "../peers";
import type { RestoreRequest } from "../restore-request";
import { forgetNode, forgetPassword } from "../rollout/leave";
import { BeforeRestore } from "./before-restore";

/** Does all that can be done while the servers run, and gives the step that loads the snapshot. */
async function prepare({ machine, dataDir }: Installation, request: RestoreRequest): Promise<() => Promise<void>> {
  const { file, name } = request;
  if (!file) return () => loadEtcdFromS3(machine, dataDir, name);
  const staged = stagedPath(file.sha256);
  await stage(machine, { name: "the snapshot", sha256: file.sha256, location: file.path, destination: staged });
  if (request.datastore === "sqlite") return () => loadSqlite(machine, dataDir, staged);
  const path = isCompressed(name) ? await unzipSnapshot(machine, staged) : staged;
  return () => loadEtcd(machine, dataDir, path);
}

function adviceOn(error: unknown, { file }: RestoreRequest): string[] {
  if (file || !messageOf(error).includes("different token")) return [];
  return ["The snapshot needs the token that the cluster had when it was taken. Give that in K3S_SNAPSHOT_TOKEN."];
}

/** The snapshot's other servers are no longer members, and the machine may be another than the snapshot knew. */
async function forgetOldServers({ machine, claim }: Installation, peers: Peers): Promise<void> {
  const api = new Api(machine, claim);
  await forgetPassword(api, claim.nodeName);
  const oldServers = (await api.nodes())
    .map(({ metadata }) => metadata)
    .filter(({ labels }) => "node-role.kubernetes.io/etcd" in labels);
  for (const { name } of oldServers) if (name !== claim.nodeName) await forgetNode(api, peers, name);
}

export async function restore(
  first: Installation,
  servers: Target[],
  peers: Peers,
  request: RestoreRequest,
): Promise<void> {
  const { machine, inputs } = first;
  if (request.tokenHash !== sha256(inputs.token))
    throw new Failure("The cluster's token must be that of the snapshot.");
  if (request.datastore !== inputs.datastore)
    throw new Failure(`The snapshot needs k3s:datastore: ${request.datastore}.`);
  const load = await prepare(first, request);

  const before = await BeforeRestore.of(first, servers, peers);
  try {
    await before.setAside();
    await first.write({ restarting: true });
    await writeJoin(machine, inputs.node, {});
    progress(machine.name, "restoring the snapshot");
    await load();
    await initializeCluster(first, peers);
  } catch (error) {
    throw new Failure([messageOf(error), ...adviceOn(error, request), await before.putBack()].join("\n"));
  }
  await allReported(servers.map(async (server) => dropTokenOverride(await connect(server), server)));
  await forgetOldServers(first, peers);
}
