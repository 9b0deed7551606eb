// Restarting k3s on a node that is already in the cluster.
import { stagedPath, STAGING_DIRECTORY } from "../artifacts/stage";
import { findApi } from "../cluster/api";
import { uncordon } from "../cluster/drain";
import { disrupt } from "../cluster/disruption";
import type { Expectation } from "../cluster/health";
import { awaitNode, startStoppedServers } from "../cluster/health";
import type { Peers } from "../cluster/peers";
import { snapshotBeforeUpgrade } from "../cluster/snapshot";
import { haltOnFailure } from "../cluster/turns";
import type { Script } from "../remote/shell";
import { sh } from "../remote/shell";
import { Failure, messageOf, progress } from "../report";
import type { InstallInputs, InstallResults } from "./inputs";
import type { Comparison } from "./installation";
import { Installation, writeJoin } from "./installation";
import { BINARY } from "./layout";
import { restartService } from "./service";
import { etcdStepBetween } from "./upgrade-path";

type Previous = InstallInputs & InstallResults;

export async function restart(
  installation: Installation,
  peers: Peers,
  expected: Partial<Expectation>,
  whileStopped?: Script,
): Promise<void> {
  const {
    machine,
    inputs: { role, version },
  } = installation;
  await installation.write({ restarting: true });
  const { explain } = await restartService(machine, role, peers.startTimeout, whileStopped);
  await awaitNode(machine, peers, { ...expected, role, version, explain });
  await installation.markStarted();
}

/** SQLite moves to etcd by one start with `cluster-init`. */
async function migrateDatastore({ machine, inputs }: Installation, { data }: Comparison): Promise<void> {
  if (data === "sqlite" && inputs.datastore === "etcd") await writeJoin(machine, inputs.node, { "cluster-init": true });
}

/** k3s is down already, so there is nothing to drain and no turn to wait for. */
export function recover(installation: Installation, peers: Peers, found: Comparison): Promise<void> {
  const { machine, inputs, claim } = installation;
  return haltOnFailure(peers, machine.name, async () => {
    progress(machine.name, "starting k3s");
    await migrateDatastore(installation, found);
    if (found.data === "etcd") await startStoppedServers(peers, machine);
    await restart(installation, peers, { ready: found.joined && peers.bundledCni });
    await uncordon(await findApi(peers), claim.nodeName);
  });
}

/** Whether this server's restart completed etcd's move to a new minor, after which the old one cannot run. */
async function etcdHasMovedOn({ inputs, claim }: Installation, peers: Peers, previous: Previous): Promise<boolean> {
  if (previous.datastore !== "etcd" || !etcdStepBetween(previous.version, inputs.version)) return false;
  if (peers.servers.length === 1) return true;
  const nodes = await (await findApi(peers, { except: inputs.node.name })).nodes();
  const others = nodes.filter(
    ({ metadata }) => "node-role.kubernetes.io/etcd" in metadata.labels && metadata.name !== claim.nodeName,
  );
  return !others.some(({ status }) => etcdStepBetween(status.nodeInfo?.kubeletVersion ?? "v1.0.0", inputs.version));
}

async function rollBack(
  failed: Installation,
  peers: Peers,
  previous: Previous,
  expected: Partial<Expectation>,
): Promise<void> {
  const { machine, inputs, release } = failed;
  progress(machine.name, `rolling back to its previous settings on k3s ${previous.version}`);
  // A rotated token stays rotated, and the old images are imported already.
  const before = { ...previous, node: inputs.node, token: inputs.token, teardown: inputs.teardown };
  const binary = previous.release?.binary ?? release.binary;
  await restart(await Installation.of(machine, before, { ...release, binary }), peers, expected);
}

export function rollingRestart(
  installation: Installation,
  peers: Peers,
  found: Comparison,
  previous?: Previous,
): Promise<void> {
  const { machine, inputs } = installation;
  const upgrading = previous?.release !== undefined && previous.version !== inputs.version;
  const rotating =
    inputs.role === "server" &&
    previous &&
    inputs.rotateCertificates !== undefined &&
    inputs.rotateCertificates !== previous.rotateCertificates;
  let snapshot: string | undefined;

  const prepare = async (): Promise<void> => {
    if (upgrading && inputs.role === "server") snapshot = await snapshotBeforeUpgrade(machine, peers, found.data);
    const kept = stagedPath(previous?.release?.binary.sha256 ?? "");
    if (upgrading)
      await machine.run(
        "keeping the old binary",
        sh`mkdir -p ${STAGING_DIRECTORY}; [ -f ${kept} ] || { cp ${BINARY} ${kept}.partial; mv ${kept}.partial ${kept}; }`,
      );
  };
  const why = upgrading ? `upgrading to ${inputs.version}` : "restarting k3s";

  return disrupt({ machine, peers, role: inputs.role, why, prepare }, async (expected) => {
    try {
      await migrateDatastore(installation, found);
      await restart(
        installation,
        peers,
        expected,
        rotating ? sh`${BINARY} certificate rotate --data-dir ${installation.dataDir} >/dev/null` : undefined,
      );
    } catch (error) {
      if (!previous?.release || !machine.session.shell.isOpen || previous.datastore !== inputs.datastore) throw error;
      const stopped = "No other node was restarted after it.";
      if (await etcdHasMovedOn(installation, peers, previous)) {
        const wayBack = `To go back, run \`k3s-pulumi snapshot --existing ${snapshot}\` and then \`k3s-pulumi restore\`.`;
        throw new Failure(
          `${messageOf(error)}\nIt was not rolled back, because etcd has moved on a minor release. ${wayBack}`,
        );
      }
      const outcome = await rollBack(installation, peers, previous, expected).then(
        () => `${machine.name} was rolled back and runs as before, on ${previous.version}.`,
        (second) => `Rolling back failed too: ${messageOf(second)}`,
      );
      throw new Failure(`${messageOf(error)}\n${outcome} ${stopped}`);
    }
  });
}
