// Restarting k3s on a node that is already in the cluster.
import { findApi } from "../cluster/api";
import { disrupt } from "../cluster/disruption";
import { uncordon } from "../cluster/drain";
import { awaitNode, startStoppedServers } from "../cluster/health";
import type { Expectation } from "../cluster/health";
import type { Peers } from "../cluster/peers";
import { readyForUpgrade } from "../cluster/snapshot";
import { haltOnFailure } from "../cluster/turns";
import type { Script } from "../remote/shell";
import { sh } from "../remote/shell";
import { progress } from "../report";
import type { InstallState } from "./inputs";
import type { Comparison, Installation } from "./installation";
import { writeJoin } from "./installation";
import { BINARY } from "./layout";
import { keepBinary, rollBack } from "./rollback";
import { restartService } from "./service";

export async function restart(
  installation: Installation,
  peers: Peers,
  expected: Partial<Expectation>,
  whileStopped?: Script,
): Promise<void> {
  const { machine, inputs } = installation;
  await installation.write({ restarting: true });
  const started = await restartService(machine, inputs.role, peers.startTimeout, whileStopped);
  await awaitNode(machine, peers, { ...expected, ...started, role: inputs.role, version: inputs.version });
  await installation.markStarted();
}

export interface Change {
  installation: Installation;
  peers: Peers;
  found: Comparison;
  /** What last succeeded on the node. */
  previous?: InstallState;
}

async function restartOrRollBack(change: Change, expected: Partial<Expectation>, snapshot?: string): Promise<void> {
  const { installation, peers, found, previous } = change;
  const { machine, inputs, dataDir } = installation;
  const { role, rotateCertificates: asked } = inputs;
  const rotating = role === "server" && previous && asked !== undefined && asked !== previous.rotateCertificates;
  // SQLite moves to etcd by one start with `cluster-init`.
  if (found.data === "sqlite" && inputs.datastore === "etcd")
    await writeJoin(machine, inputs.node, { "cluster-init": true });
  await keepBinary(installation, previous);
  try {
    await restart(
      installation,
      peers,
      expected,
      rotating ? sh`${BINARY} certificate rotate --data-dir ${dataDir} >/dev/null` : undefined,
    );
  } catch (error) {
    throw await rollBack(change, error, snapshot, (before) => restart(before, peers, expected));
  }
}

/** k3s is down already, so there is nothing to drain and no turn to wait for. */
export function recover(change: Change): Promise<void> {
  const {
    installation: { machine, claim },
    peers,
    found,
  } = change;
  return haltOnFailure(peers, machine.name, async () => {
    progress(machine.name, "starting k3s");
    if (found.data === "etcd") await startStoppedServers(peers, machine);
    await restartOrRollBack(change, { ready: found.joined && peers.bundledCni });
    await uncordon(await findApi(peers), claim.nodeName);
  });
}

export function rollingRestart(change: Change): Promise<void> {
  const {
    installation: { machine, inputs },
    peers,
    found,
    previous,
  } = change;
  const upgrading = previous?.release !== undefined && previous.version !== inputs.version;
  let snapshot: string | undefined;
  const prepare = async (): Promise<void> => {
    if (upgrading && inputs.role === "server") snapshot = await readyForUpgrade(machine, peers, found.data);
  };
  const why = upgrading ? `upgrading to ${inputs.version}` : "restarting k3s";
  return disrupt({ machine, peers, role: inputs.role, why, prepare }, (expected) =>
    restartOrRollBack(change, expected, snapshot),
  );
}
