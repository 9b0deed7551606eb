// Taking a running node out of service for a while, safely.
import { ADMIN_KUBECONFIG } from "../k3s/layout";
import { standingOf, startedMemo } from "../k3s/standing";
import { ledgerOf } from "../ledger/ledger";
import type { Machine } from "../remote/machine";
import { connect } from "../remote/pool";
import { sh } from "../remote/shell";
import { progress } from "../report";
import { waitUntil } from "../wait";
import { findApi, lastLine } from "./api";
import { cordon, drain, uncordon } from "./drain";
import type { Expectation } from "./health";
import { awaitNode, awaitOtherServers } from "./health";
import { claimOf } from "./node-identity";
import { conditionOf, isReady } from "./objects";
import type { Peers } from "./peers";
import { inTurn } from "./turns";

async function passGate(peers: Peers, name: string, nodeName: string): Promise<void> {
  if (!peers.gate) return;
  const { machine } = await findApi(peers);
  const env = sh`KUBECACHEDIR=/proc/none KUBECONFIG=${ADMIN_KUBECONFIG} NODE_NAME=${nodeName}`;
  const gate = sh`${env} timeout ${peers.gateTimeout} sh -c ${peers.gate}`;
  await waitUntil({ node: name, what: "k3s:upgrade.gate to pass", seconds: peers.gateTimeout }, async () => {
    const result = await machine.attempt("running the gate", gate, peers.gateTimeout + 30);
    return result.status === 0 ? undefined : lastLine(result);
  });
}

export interface Disruption {
  machine: Machine;
  peers: Peers;
  role: "server" | "agent";
  /** For the operator, such as "rebooting". */
  why: string;
  /** Runs once the cluster is healthy, before the drain. */
  prepare?: () => Promise<void>;
}

/** In turn: waits for health, drains, runs `work`, uncordons and passes the gate. `work` must see the node back. */
export function disrupt(
  { machine, peers, role, why, prepare }: Disruption,
  work: (expected: Expectation) => Promise<void>,
): Promise<void> {
  return inTurn(peers, role, machine.name, async () => {
    if (role === "server") await awaitOtherServers(peers, machine);
    await prepare?.();
    const [api, { nodeName }] = await Promise.all([findApi(peers), claimOf(machine)]);
    const node = await api.node(nodeName);
    const release = async (seconds = peers.startTimeout): Promise<void> =>
      uncordon(await findApi({ ...peers, startTimeout: seconds }), nodeName);
    try {
      if (node && peers.drain.enabled && !peers.singleNode) {
        progress(machine.name, "draining");
        await cordon(api, node);
        await drain(api, machine.name, nodeName, peers.drain);
      }
      progress(machine.name, why);
      const latest = await api.node(nodeName);
      await work({ role, ready: isReady(latest), oldHeartbeat: conditionOf(latest, "Ready")?.lastHeartbeatTime });
    } catch (error) {
      // If this fails too, the mark on the Node lets the next run do it.
      await release(5).catch(() => undefined);
      throw error;
    }
    await release();
    await passGate(peers, machine.name, nodeName);
  });
}

/** Runs `work`, which may reboot the machine: drained and in turn when its k3s runs, and otherwise at once. */
export async function whileDrained(
  machine: Machine,
  peers: Peers,
  why: string,
  work: () => Promise<void>,
): Promise<void> {
  const role = startedMemo.read(await ledgerOf(machine))?.role;
  if (!role || !(await standingOf(machine, role, peers.dataDir)).unit.running) return work();
  await disrupt({ machine, peers, role, why }, async (expected) => {
    await work();
    await awaitNode(await connect(machine), peers, expected);
  });
}
