// Restarting k3s on a node that is already in the cluster.
import { minorOf } from "../../../config/version";
import { Failure, messageOf, progress } from "../../common/report";
import { copyStoppedDatastore } from "../../host/k3s/datastore";
import { k3s } from "../../host/k3s/paths";
import { restartService } from "../../host/k3s/service";
import { Api } from "../../kubernetes/api";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import { writeJoin } from "../join-file";
import { withLockIfApiIsUp } from "../lock";
import type { Peers } from "../peers";
import { disrupt, finishDisruption, uncordonAfterOutage } from "../rollout/disruption";
import type { Expectation } from "../rollout/health";
import { awaitNode, awaitsAddon, startStoppedServers } from "../rollout/health";
import { adviceIfNoApi, findApi, readyServer } from "../rollout/servers";
import { readyForUpgrade } from "../rollout/snapshot";
import { runOf } from "../run";
import type { Installation } from "./installation";
import type { NodeChange } from "./observe";
import { isUpgrade } from "./observe";
import { rollBack } from "./rollback";
import { inSameCluster } from "./same-cluster";
import { restartIfTokenRotated } from "./token";

export async function restart(
  installation: Installation,
  peers: Peers,
  expected: Partial<Expectation>,
  whileStopped?: Script,
): Promise<void> {
  const { machine, inputs } = installation;
  const isFarEnough = async (): Promise<boolean> => inputs.role === "agent" && awaitsAddon(machine, peers);
  const started = await inSameCluster(installation, peers, async () => {
    await installation.write({ restarting: true });
    return restartService(machine, inputs.role, peers.startTimeout, { whileStopped, isFarEnough });
  });
  await awaitNode(machine, peers, { ...expected, ...started, role: inputs.role, version: inputs.version });
  await installation.markStarted();
}

/** If the binary was put back by hand, only etcd's own refusal tells that a newer release has run on the data. */
export function adviceOnNewerData(error: unknown, version: string): string[] {
  if (!messageOf(error).includes("invalid downgrade")) return [];
  return [
    `A later minor release than ${version} has run on its data. Set k3s:version to that release, ` +
      `v1.${minorOf(version) + 1} or later, or restore a snapshot from before it with \`k3s-pulumi restore\`.`,
  ];
}

async function restartOrRollBack(change: NodeChange, expected: Partial<Expectation>, snapshot?: string): Promise<void> {
  const { installation, peers, observed, previous } = change;
  const { machine, inputs, dataDir } = installation;
  const { role, rotateCertificates: asked } = inputs;
  const rotating = role === "server" && previous && asked !== undefined && asked !== previous.rotateCertificates;
  // SQLite moves to etcd by one start with `cluster-init`.
  if (observed.data === "sqlite" && inputs.datastore === "etcd")
    await writeJoin(machine, inputs.node, { "cluster-init": true });

  try {
    await restart(
      installation,
      peers,
      expected,
      rotating ? sh`${k3s(machine)} certificate rotate --data-dir ${dataDir} >/dev/null` : undefined,
    );
  } catch (error) {
    const outcome = await rollBack(change, expected, snapshot).catch((second) => [
      `Rolling back failed too: ${messageOf(second)}`,
      "After you have fixed the cause, run `pulumi up`.",
    ]);
    const advice = role === "server" ? adviceOnNewerData(error, inputs.version) : await adviceIfNoApi(peers);
    throw new Failure([messageOf(error), ...outcome, ...advice].join("\n"));
  }
}

async function startOutOfTurn(change: NodeChange): Promise<void> {
  const { installation, observed, peers } = change;
  const { machine, inputs, dataDir } = installation;
  const [{ data }, { stoppedServers }] = [observed, runOf(peers)];
  if (data && isUpgrade(inputs, observed)) {
    const copy = await stoppedServers(() => copyStoppedDatastore(machine, dataDir, data, "before-upgrade"));
    progress(machine.name, `saved a copy of its datastore as ${copy}`);
  }
  progress(machine.name, "starting k3s");
  if (data === "etcd") await stoppedServers(() => startStoppedServers(peers, machine));
  await restartOrRollBack(change, { ready: observed.joined && peers.bundledCni });
}

/** k3s is down already, so there is nothing to drain and no turn to wait for. */
export async function recover(change: NodeChange): Promise<void> {
  const { installation, observed, peers } = change;
  const { machine, claim } = installation;
  const run = runOf(peers);
  // It may have come up while we waited for the lock, and another server may since have stopped in reliance on it.
  const isReliedOn = async (): Promise<boolean> =>
    observed.data === "etcd" && run.isAnyInTurn && !(await new Api(machine, claim).obstacle());
  const start = async (): Promise<boolean> => {
    const endsOutage = installation.inputs.role === "server" && !peers.alone && !(await readyServer(peers));
    run.recovering.add(machine.name);
    try {
      if (await isReliedOn()) return false;
      await startOutOfTurn(change);
    } finally {
      run.recovering.delete(machine.name);
    }
    await finishDisruption(peers, await (await findApi(peers)).node(claim.nodeName));
    if (endsOutage) await uncordonAfterOutage(peers);
    return true;
  };
  const isStarted = await run.haltOnFailure(machine.name, () =>
    withLockIfApiIsUp(peers, () => readyServer(peers, machine.name), start),
  );
  if (!isStarted) await rollingRestart(change);
}

export function rollingRestart(change: NodeChange): Promise<void> {
  const { installation, observed, peers } = change;
  const { machine, inputs } = installation;
  const upgrading = isUpgrade(inputs, observed);
  let snapshot: string | undefined;
  const prepare = async (): Promise<void> => {
    if (!upgrading || inputs.role !== "server") return;
    if (observed.data === "etcd" && !runOf(peers).upgradeSnapshot) await restartIfTokenRotated(machine, peers);
    snapshot = await readyForUpgrade(machine, peers, observed.data);
  };
  const why = upgrading ? `upgrading to ${inputs.version}` : "restarting k3s";
  return disrupt({ machine, peers, role: inputs.role, why, prepare }, (expected) =>
    restartOrRollBack(change, expected, snapshot),
  );
}
