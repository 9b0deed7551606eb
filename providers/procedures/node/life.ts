// A node's life, from a blank machine to one that is as it was found. Pulumi calls these in this order.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { Failure, note, progress } from "../../common/report";
import { removeInstallersLinks } from "../../host/adoption/move-aside";
import type { Source } from "../../host/artifacts/release";
import { applySubjects, reconcile, undoChanges } from "../../host/changes";
import type { Naming } from "../../host/claim/claim";
import { adoptedMemo, claimMemo, formerClaimMemo, identify, ledgerIdMemo } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import type { InstallInputs, InstallResults, InstallState } from "../../host/k3s/settings";
import { hasJoined, installOwner } from "../../host/k3s/state";
import { serviceStatus } from "../../host/os/services";
import { noteUnavailablePackages } from "../../host/prep/packages";
import type { WantedSystem } from "../../host/prep/settings";
import { AFTER_MOUNTS, BEFORE_MOUNTS } from "../../host/prep/system";
import { keptData } from "../../host/teardown";
import { requireTreesInReach } from "../../host/teardown/tree";
import { endMaintenance, isInMaintenance } from "../../kubernetes/maintenance";
import { ledgerOf } from "../../ledger/ledger";
import { ownerOf } from "../../ledger/subject";
import { unlessUnreachable } from "../../ssh/login-errors";
import type { Machine } from "../../ssh/machine";
import type { Target } from "../../ssh/target";
import { asItIsKnown, findLiveNode } from "../adoption/live";
import type { Peers } from "../peers";
import { isRestoring } from "../restore-request";
import { finishDisruption } from "../rollout/disruption";
import { findApi, oldestServerRelease } from "../rollout/servers";
import { runOf } from "../run";
import { warnOnceAllRun } from "../verify/addons";
import { decide, foreignRefusal } from "./decide";
import { depart, isAlone } from "./depart";
import { chooseFlannelInterface, warnOfFlannelInterface } from "./flannel-interface";
import { followServer, serverToFollow } from "./follow";
import { plannedInstallation, stagedInstallation } from "./installation";
import { joinCluster } from "./join";
import { applyLabels, hasLabelEdits, needsLabels, ourLabels, recordLabels } from "./labels";
import { isOursWithoutLedger, uninstallWithoutLedger } from "./lost-ledger";
import { applyMounts, requireMounts } from "./mounts";
import { moveServer } from "./move";
import { driftIn, isMinorUpgrade, isUpgrade, noteOverrides, observe, silentApi } from "./observe";
import { rebootIfNeeded } from "./reboot";
import { hasNotLeft } from "./removal-refusals";
import { recover, rollingRestart } from "./restart";
import { takeOver, withoutDrain } from "./take-over";
import { awaitsRotation } from "./token";

/** 1. Opens the machine's ledger, and records there which node of which cluster it is. */
export async function claimMachine(
  machine: Machine,
  node: Target,
  naming: Naming,
  { adopt, mayDestroy }: { adopt: boolean; mayDestroy: boolean },
): Promise<void> {
  const [claim, live, ledger] = await Promise.all([
    identify(machine, node, naming),
    findLiveNode(machine),
    ledgerOf(machine),
  ]);
  if (live && !adopt) throw new Failure(`${node.name}: ${foreignRefusal(live)}`);
  const adopted = live || adoptedMemo.read(ledger) ? [adoptedMemo.set({ mayDestroy })] : [];
  const id = claimMemo.read(ledger) ? ledgerIdMemo.read(ledger) : randomUUID();
  const named = id ? [ledgerIdMemo.set(id)] : [];
  const inUse = formerClaimMemo.read(ledger) ?? claimMemo.read(ledger);
  if (inUse && !isDeepStrictEqual(inUse.addresses, claim.addresses) && (await hasJoined(machine)))
    await reconcile(machine, installOwner(node, "moving", "claim"), [formerClaimMemo.set(inUse)]);
  await reconcile(machine, ownerOf(node, "claim"), [claimMemo.set(asItIsKnown(claim, live)), ...named, ...adopted]);
}

/** 2. Readies the operating system. rc.local and swap come just before, and sysctls after, by `applySubjects` alone. */
export async function prepareSystem(machine: Machine, wanted: WantedSystem, peers: Peers): Promise<void> {
  await applySubjects(machine, wanted, BEFORE_MOUNTS);
  await applyMounts(machine, wanted, peers);
  await applySubjects(machine, wanted, AFTER_MOUNTS);
  await noteUnavailablePackages(machine, wanted);
  await rebootIfNeeded(machine, wanted, peers);
}

interface InstallContext {
  peers: Peers;
  source: Source;
  adopt: boolean;
  waive: string[];
  /** The paths of `prep.files`, which an adoption leaves in place. */
  prepFiles?: string[];
  /** A running k3s asks for its turn to restart only after this. One that is down never waits. */
  restartAfter?: Promise<unknown>;
}

/** 3. Makes k3s what the stack file says, at the first `up` and at every later change: observe, decide, act. */
export async function installK3s(
  machine: Machine,
  inputs: InstallInputs,
  { peers, source, adopt, waive, prepFiles = [], restartAfter }: InstallContext,
  previous?: InstallState,
): Promise<InstallResults> {
  await requireMounts(machine);
  await chooseFlannelInterface(machine, inputs, peers, { previous });
  const installation = await stagedInstallation(machine, inputs, source, previous);
  await followServer(installation, peers);

  const restoring = isRestoring(peers.servers);
  const joined = await hasJoined(machine);
  const [observed, isTokenAhead] = await Promise.all([
    observe(installation),
    !restoring && awaitsRotation(machine, peers, inputs.token),
    joined && noteOverrides(installation),
  ]);
  // With k3s down and its binary gone, only the state can tell the release.
  observed.version ??= previous?.release && previous.version;
  observed.isTokenAhead = isTokenAhead;
  if (inputs.role === "server" && isMinorUpgrade(inputs, observed))
    observed.oldestServer = await oldestServerRelease(peers);
  const action = decide(inputs, observed, { adopt, waive, restoring });
  if (action.type === "refuse") {
    runOf(peers).halt(machine.name);
    throw new Failure(`${machine.name}: ${action.reason}`);
  }
  await warnOfFlannelInterface(machine, inputs, observed.node);

  const labels = await ourLabels(installation, previous);
  await recordLabels(installation, labels);

  // A removal may have been cut off, and then reverted.
  await undoChanges(machine, installOwner(inputs.node, "leaving"));
  // A drain needs kubectl.
  if (observed.lacksBinary && action.type === "restart") await installation.write({ restarting: true });

  // A node of ours whose state was lost is adopted like any other.
  const isTakenBack = adopt && !previous && !isUpgrade(inputs, observed);
  const change = { installation, peers: isTakenBack ? withoutDrain(peers) : peers, observed, previous };
  const rejoining = Boolean(previous?.release) || observed.joined || restoring;
  if (action.type === "adopt") await takeOver(installation, peers, action.foreign, prepFiles);
  if (action.type === "join") await joinCluster(installation, peers, { rejoining, waive });
  if (action.type === "move") await moveServer(change, action.from);
  if (action.type === "start") await recover(change);
  if (action.type === "restart") {
    await restartAfter;
    await rollingRestart(change);
  }
  if (action.type === "finish") {
    await installation.write({ restarting: false });
    await finishDisruption(peers, observed.node);
  }

  // A state from before the node's maintenance gives `Membership` no reason to end it.
  if (previous && !previous.node.paused && observed.node && isInMaintenance(observed.node))
    await endMaintenance(await findApi(peers), observed.node);
  // k3s now runs at the wanted address, whether a move was finished or reverted.
  await undoChanges(machine, installOwner(inputs.node, "moving"));
  const isSilent = action.type === "finish" && (await silentApi(installation, observed)) !== undefined;
  if (isSilent) runOf(peers).hasMetSilentApi = true;
  // To wait for its API could hold up the stopped servers that it needs for quorum.
  const canSkipLabels = isSilent && !hasLabelEdits(inputs, labels, previous);
  if (needsLabels(action, observed, inputs, labels) && !canSkipLabels) await applyLabels(installation, peers, labels);
  await recordLabels(installation, inputs);
  if (isUpgrade(inputs, observed)) await warnOnceAllRun(peers, inputs.version);
  return { release: installation.release, alone: peers.alone ?? false, follows: serverToFollow(peers) };
}

/** 4. At a `refresh`: says what the next `up` has to repair. */
export async function inspectK3s(machine: Machine, state: InstallState): Promise<string[]> {
  if (!state.release) return [];
  const installation = await plannedInstallation(machine, state, {}, state).catch(unlessUnreachable(undefined));
  if (!installation) return ["k3s is not installed"];
  const [observed] = await Promise.all([observe(installation), noteOverrides(installation)]);
  await warnOfFlannelInterface(machine, state, observed.node);
  const drift = driftIn(observed, state, await ourLabels(installation));
  const obstacle = await silentApi(installation, observed);
  return obstacle ? [...drift, obstacle] : drift;
}

/** 5. Removes k3s and its data. In an `up`, `leaveCluster` has drained a `Cluster`'s node and taken it out of etcd by now. */
export async function uninstallK3s(machine: Machine, state: InstallState): Promise<void> {
  const { node, role, teardown } = state;
  const isUnrecorded = await isOursWithoutLedger(machine, state);
  // With --continue-on-error or --target, Pulumi gets here although the node was not let go. Leaving disables the service.
  const mustHaveLeft = runOf(node).isDeploying && !isAlone(state) && (isUnrecorded || (await hasJoined(machine)));
  if (mustHaveLeft && (await serviceStatus(machine, serviceOf(role))).enabled) throw new Failure(hasNotLeft(node.name));
  if (isAlone(state) || !runOf(node).isDeploying) await depart(machine, state);
  progress(node.name, "uninstalling k3s");
  await removeInstallersLinks(machine);
  // The edit that set it may have failed before it reached the ledger.
  if (teardown.keepData) await reconcile(machine, installOwner(node, "kept"), keptData(state, await ledgerOf(machine)));
  await requireTreesInReach(machine);
  await (isUnrecorded ? uninstallWithoutLedger(machine, state) : undoChanges(machine, installOwner(node)));
  if (teardown.keepData) note(node.name, "data directories are kept, as k3s:removal.keepData asks");
  if (state.datastore === "external" && !runOf(node).isDeploying)
    note(node.name, "the external database keeps the cluster's data. Empty it before you use it for a new cluster");
}

/** 6. Undoes parts of the preparation. Under a k3s that an edit of the state has hidden, they are left to the next step. */
export async function unprepare(machine: Machine, node: Target, parts: string[]): Promise<void> {
  if (!(await hasJoined(machine))) await undoChanges(machine, ...parts.map((part) => ownerOf(node, part)));
}

/** 7. Undoes whatever is left, also of a create that failed, and so removes the ledger. */
export function releaseMachine(machine: Machine, node: Target): Promise<void> {
  return undoChanges(machine, ownerOf(node));
}
