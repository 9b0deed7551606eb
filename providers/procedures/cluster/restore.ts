// Initializing the cluster again from a snapshot. The other servers then find no data of their own, and join.
import { sha256 } from "../../common/fingerprint";
import { allReported, Failure, indent, progress, withHeartbeat } from "../../common/report";
import { stage, stagedPath } from "../../host/artifacts/stage";
import { k3s, serviceOf } from "../../host/k3s/paths";
import { relevantLines } from "../../host/k3s/service";
import { servicesOf } from "../../host/os/services";
import { Api } from "../../kubernetes/api";
import { connect } from "../../ssh/pool";
import { lines, sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { writeJoin } from "../join-file";
import type { Installation } from "../node/installation";
import { initializeCluster } from "../node/join";
import { dropTokenOverride } from "../node/token";
import type { Peers } from "../peers";
import type { RestoreRequest } from "../restore-request";
import { forgetNode, forgetPassword } from "../rollout/leave";

/** Nothing is deleted: the old data, with its local snapshots, stays beside the new. */
async function setAside(server: Target, dataDir: string): Promise<void> {
  const aside = `before-restore-${Math.round(Date.now() / 1000)}`;
  const machine = await connect(server);
  const script = sh`${servicesOf(machine.facts).stop(serviceOf("server"))}
cd ${dataDir}/server 2>/dev/null || exit 0
mkdir -m 700 ${aside}; for name in db tls cred token; do [ ! -e $name ] || mv $name ${aside}; done; echo moved`;
  const moved = await machine.run("setting the old data aside", script, 300);
  await dropTokenOverride(machine, server);
  if (moved) progress(server.name, `stopped k3s; its data is now in ${dataDir}/server/${aside}`);
}

async function loadEtcd({ machine, inputs, dataDir }: Installation, staged: string, name: string): Promise<void> {
  const step = "restoring the snapshot";
  const local = inputs.config["etcd-s3"] ? ["--etcd-s3=false"] : [];
  // Some releases look for a compressed snapshot in the snapshot directory, whatever path they are given.
  const folder = String(inputs.config["etcd-snapshot-dir"] ?? `${dataDir}/server/db/snapshots`);
  const path = name.endsWith(".zip") ? "restored.zip" : staged;
  const reset = lines(
    path !== staged && sh`mkdir -p ${folder}; cd ${folder}; cp ${staged} ${path}`,
    sh`timeout 1800 ${k3s(machine)} server --cluster-reset ${`--cluster-reset-restore-path=${path}`} ${local} 2>&1`,
  );
  const { stdout } = await withHeartbeat(machine.name, () => step, machine.attempt(step, reset, 1900));
  // It reports success as an error, and its exit status says little.
  if (stdout.includes("membership has been reset")) return;
  throw new Failure(`${machine.name}: ${step} failed:\n${indent(relevantLines(stdout).join("\n"))}`);
}

export async function restore(
  first: Installation,
  servers: Target[],
  peers: Peers,
  request: RestoreRequest,
): Promise<void> {
  const { machine, inputs, claim, dataDir } = first;
  if (request.tokenHash !== sha256(inputs.token))
    throw new Failure("The cluster's token must be that of the snapshot.");
  if (request.datastore !== inputs.datastore)
    throw new Failure(`The snapshot needs k3s:datastore: ${request.datastore}.`);
  const snapshot = stagedPath(request.sha256);
  await stage(machine, { name: "the snapshot", sha256: request.sha256, location: request.path, destination: snapshot });

  await allReported(servers.map((server) => setAside(server, dataDir)));
  await first.write({ restarting: true });
  await writeJoin(machine, inputs.node, {});
  progress(machine.name, "restoring the snapshot");
  const db = `${dataDir}/server/db`;
  if (request.datastore === "etcd") await loadEtcd(first, snapshot, request.name);
  else await machine.run("restoring the database", sh`umask 077; mkdir -p ${db}; tar -xf ${snapshot} -C ${db}`, 600);
  await initializeCluster(first, peers);

  const api = new Api(machine, claim);
  await forgetPassword(api, claim.nodeName);
  const oldServers = (await api.nodes())
    .map(({ metadata }) => metadata)
    .filter(({ labels }) => "node-role.kubernetes.io/etcd" in labels);
  for (const { name } of oldServers) if (name !== claim.nodeName) await forgetNode(api, peers, name);
}
