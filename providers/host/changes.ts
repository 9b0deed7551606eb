// Changing a machine and putting it back: the ledger's engine, with every kind that a ledger may hold.
import { progress } from "../common/report";
import { directoryKind } from "../ledger/directory";
import { fileKind } from "../ledger/file";
import type { AnyKind } from "../ledger/kind";
import { memoKind } from "../ledger/memo";
import { prerequisiteKind } from "../ledger/prerequisite";
import { ledgerEngine } from "../ledger/reconcile";
import type { Subject } from "../ledger/subject";
import { ownerOf } from "../ledger/subject";
import type { Machine } from "../ssh/machine";
import type { Target } from "../ssh/target";
import { unitKind } from "./os/services";
import { firewalldKind } from "./prep/firewall/firewalld";
import { ufwKind } from "./prep/firewall/ufw";
import { sharedRootKind } from "./prep/guest";
import { rcLocalKind } from "./prep/guest/rc-local";
import { mountKind } from "./prep/mounts/mounted";
import { packagesKind } from "./prep/packages/installed";
import { swapOffKind } from "./prep/swap/active";
import { armbianKind, fstabKind } from "./prep/swap/edits";
import { exactSysctlKind, floorSysctlKind } from "./prep/sysctls/live";
import { backendKind } from "./prep/system/iptables";
import { moduleKind } from "./prep/system/modules";
import { cmdlineKind } from "./prep/system/raspberry-pi";
import { timeServersKind } from "./prep/system/time";
import { linesKind } from "./proxmox/lines";
import { containerdConfigKind } from "./runtime/containerd-config";
import { kubeconfigCopyKind } from "./runtime/kubeconfig-copy";
import { podsKind } from "./runtime/pods";
import { processesKind } from "./teardown";
import { kernelSettingsKind } from "./teardown/kernel-settings";
import { mountsKind } from "./teardown/mounts";
import { networkKind } from "./teardown/network";
import { treeKind } from "./teardown/tree";

/** Undo finds a kind here by its stored name, so none may ever be dropped. */
export const KINDS: AnyKind[] = [
  directoryKind,
  fileKind,
  memoKind,
  prerequisiteKind,
  unitKind,
  armbianKind,
  backendKind,
  cmdlineKind,
  exactSysctlKind,
  firewalldKind,
  floorSysctlKind,
  fstabKind,
  moduleKind,
  mountKind,
  packagesKind,
  rcLocalKind,
  sharedRootKind,
  swapOffKind,
  timeServersKind,
  ufwKind,
  containerdConfigKind,
  kubeconfigCopyKind,
  podsKind,
  kernelSettingsKind,
  mountsKind,
  networkKind,
  processesKind,
  treeKind,
  linesKind,
];

export const { reconcile, reconcileAll, differences, leftovers, undoChanges } = ledgerEngine(KINDS);

/** Applies subjects one after another, so each sees what the earlier ones did. */
export async function applySubjects<Inputs extends { node: Target }>(
  machine: Machine,
  inputs: Inputs,
  subjects: Subject<Inputs>[],
): Promise<void> {
  for (const subject of subjects) {
    const done = await reconcile(machine, ownerOf(inputs.node, subject.name), await subject.wanted(machine, inputs));
    if (done.length > 0)
      progress(machine.name, `${subject.name}: made ${done.length} change${done.length > 1 ? "s" : ""}`);
  }
}

/** What `applySubjects` would change. */
export async function inspectSubjects<Inputs extends { node: Target }>(
  machine: Machine,
  inputs: Inputs,
  subjects: Subject<Inputs>[],
): Promise<string[]> {
  const ofSubject = async (subject: Subject<Inputs>): Promise<string[]> => {
    const [owner, items] = [ownerOf(inputs.node, subject.name), await subject.wanted(machine, inputs)];
    return (await Promise.all([differences(machine, owner, items), leftovers(machine, owner, items)])).flat();
  };
  return (await Promise.all(subjects.map(ofSubject))).flat();
}
