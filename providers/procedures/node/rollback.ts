// Giving a node that did not come back the binary and settings that it ran with.
import { minorOf } from "../../../config/version";
import { progress } from "../../common/report";
import { restartService } from "../../host/k3s/service";
import { startedMemo } from "../../host/k3s/state";
import { etcdStepBetween } from "../../host/k3s/upgrade-path";
import { ledgerOf } from "../../ledger/ledger";
import type { Expectation } from "../rollout/health";
import { awaitNode } from "../rollout/health";
import { findApi } from "../rollout/servers";
import type { NodeChange } from "./observe";

/** Whether this server's restart completed etcd's move to a new minor, after which the old one cannot run. */
async function etcdHasMovedOn(
  { installation: { inputs, claim }, observed, peers }: NodeChange,
  from: string,
): Promise<boolean> {
  if (observed.data !== "etcd" || !etcdStepBetween(from, inputs.version)) return false;
  if (peers.servers.length === 1) return true;
  const nodes = await findApi({ ...peers, startTimeout: 30 }, { except: inputs.node.name }).then(
    (api) => api.nodes(),
    () => [],
  );
  const others = nodes.filter(
    ({ metadata }) => "node-role.kubernetes.io/etcd" in metadata.labels && metadata.name !== claim.nodeName,
  );
  return !others.some(({ status }) =>
    etcdStepBetween(status.nodeInfo?.kubeletVersion ?? inputs.version, inputs.version),
  );
}

/** Goes back where that is possible and safe. Gives what to add to the error. */
export async function rollBack(
  change: NodeChange,
  expected: Partial<Expectation>,
  snapshot?: string,
): Promise<string[]> {
  const { installation, observed, peers } = change;
  const { machine, inputs } = installation;
  const isMovingToEtcd = observed.data === "sqlite" && inputs.datastore === "etcd";
  if (!machine.connection.isOpen || isMovingToEtcd) return [];
  const before = startedMemo.read(await ledgerOf(machine))?.before;
  if (!before?.version) return [];
  // The files are from before an earlier run that was cut off, and the newer minor release has run on the data since.
  if (inputs.role === "server" && minorOf(observed.running ?? before.version) > minorOf(before.version)) return [];
  if (await etcdHasMovedOn(change, before.version)) {
    return [
      "It was not rolled back, because etcd has been upgraded to a new minor release.",
      `To go back, run \`k3s-pulumi snapshot --existing ${snapshot ?? "before-upgrade-…"}\` and then \`k3s-pulumi restore\`.`,
    ];
  }
  if (!(await installation.writeBack(before))) return [];

  progress(machine.name, `rolling back to its previous settings on k3s ${before.version}`);
  const started = await restartService(machine, inputs.role, peers.startTimeout);
  await awaitNode(machine, peers, { ...expected, ...started, role: inputs.role, version: before.version });
  await installation.markStarted(before.stamp);
  return [
    `${machine.name} was rolled back and runs as before, on ${before.version}. No other node was restarted after it.`,
  ];
}
