// Taking a running node out of service for a while, safely.
import type { Role } from "../../../config/flags";
import { progress } from "../../common/report";
import { claimMemo, claimOf } from "../../host/claim/claim";
import { k3sStateOf, startedMemo } from "../../host/k3s/state";
import { askOwnNode } from "../../kubernetes/api";
import { cordon, drain, isCordonedByUs, uncordon } from "../../kubernetes/drain";
import type { KubeNode } from "../../kubernetes/objects";
import { conditionOf, isReady } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import { withLock } from "../lock";
import type { Peers } from "../peers";
import { runOf } from "../run";
import { awaitsGate, markAwaitingGate, passGate } from "./gate";
import type { Expectation } from "./health";
import { awaitNode, awaitOtherServers } from "./health";
import { findApi } from "./servers";

export interface Disruption {
  machine: Machine;
  peers: Peers;
  role: Role;
  /** For the user, such as "rebooting". */
  why: string;
  /** Runs once the other servers are healthy, before the drain. */
  prepare?: () => Promise<void>;
}

async function passEarlierGates(peers: Peers, own: string): Promise<void> {
  const nodes = peers.gate ? await (await findApi(peers)).nodes() : [];
  const waiting = nodes.filter(awaitsGate).map(({ metadata }) => metadata.name);
  // This restart may be the fix for what keeps the gate from passing, and the gate runs again after it.
  if (waiting.includes(own)) return;
  for (const name of waiting) if (!runOf(peers).disrupted.has(name)) await passGate(peers, name);
}

/** Runs `work` in the node's turn, and under the cluster's lock. */
export function inLockedTurn(name: string, role: Role, peers: Peers, work: () => Promise<void>): Promise<void> {
  return runOf(peers).inTurn(name, role, peers.batch, () => withLock(peers, () => findApi(peers), work));
}

/** In turn: waits for health, drains, runs `work`, uncordons and passes the gate. `work` must see the node back. */
export function disrupt(
  { machine, peers, role, why, prepare }: Disruption,
  work: (expected: Expectation) => Promise<void>,
): Promise<void> {
  return inLockedTurn(machine.name, role, peers, async () => {
    if (role === "server") await awaitOtherServers(peers, machine);
    const { nodeName } = await claimOf(machine);
    await passEarlierGates(peers, nodeName);
    await prepare?.();
    const api = await findApi(peers);
    const node = await api.node(nodeName);
    const putBackInService = async (seconds = peers.startTimeout): Promise<void> =>
      uncordon(await findApi({ ...peers, startTimeout: seconds }), nodeName);
    runOf(peers).disrupted.add(nodeName);
    try {
      if (node && peers.drain.enabled && !peers.singleNode) {
        progress(machine.name, "draining");
        await cordon(api, node);
        await drain(api, machine.name, nodeName, peers.drain);
      }
      runOf(peers).stopIfHalted(machine.name);
      progress(machine.name, why);
      if (node) await markAwaitingGate(api, peers, nodeName);
      const latest = await api.node(nodeName);
      await work({ role, ready: isReady(latest), oldHeartbeat: conditionOf(latest, "Ready")?.lastHeartbeatTime });
    } catch (error) {
      // If this fails too, the annotation on the Node lets the next run do it.
      await putBackInService(5).catch(() => undefined);
      throw error;
    }
    await putBackInService();
    if (peers.gate || (node && awaitsGate(node))) await passGate(peers, nodeName);
  });
}

/** An interrupted run may have left the Node cordoned, or before its upgrade gate. */
export async function finishDisruption(peers: Peers, node: KubeNode | undefined): Promise<void> {
  if (node && isCordonedByUs(node)) await uncordon(await findApi(peers), node.metadata.name);
  if (node && awaitsGate(node)) await passGate(peers, node.metadata.name);
}

/** While the API was down, no refresh could see the Nodes that an interrupted run had left cordoned. */
export async function uncordonAfterOutage(peers: Peers): Promise<void> {
  const api = await findApi(peers);
  const names = (await api.nodes()).filter(isCordonedByUs).map(({ metadata }) => metadata.name);
  for (const name of names)
    if (!runOf(peers).disrupted.has(name) && !peers.pausedNodes.includes(name)) await uncordon(api, name);
}

/** Runs `work`, which may reboot the machine: drained and in turn when its k3s runs, and otherwise at once. */
export async function whileDrained(
  machine: Machine,
  peers: Peers,
  why: string,
  work: () => Promise<void>,
): Promise<void> {
  const role = startedMemo.read(await ledgerOf(machine))?.role;
  if (!role || !(await k3sStateOf(machine, role, peers.dataDir)).unit.running) return work();
  await disrupt({ machine, peers, role, why }, async (expected) => {
    await work();
    await awaitNode(await connect(machine), peers, expected);
  });
}

/** For a change that finds its reboot done: the run that rebooted the machine may have ended before the Node was back. */
export async function finishEarlierReboot(machine: Machine, peers: Peers): Promise<void> {
  const ledger = await ledgerOf(machine);
  const claim = startedMemo.read(ledger) && claimMemo.read(ledger);
  if (claim) await finishDisruption(peers, await askOwnNode(machine, claim.nodeName, peers.dataDir));
}
