// One node's k3s as it should be, compared with the machine and written to it.
import { SECRET_FLAGS } from "../../../config/flags";
import { registerSecret } from "../../common/report";
import { overridesIn, readServiceFiles } from "../../host/adoption/foreign";
import type { Release, Source } from "../../host/artifacts/release";
import { resolveRelease } from "../../host/artifacts/release";
import { stagedPath, STAGING_DIRECTORY } from "../../host/artifacts/stage";
import { differences, leftovers, reconcile, reconcileAll } from "../../host/changes";
import type { Claim } from "../../host/claim/claim";
import { adoptedMemo, claimOf } from "../../host/claim/claim";
import { leafCertificate, nearExpiry } from "../../host/k3s/certificates";
import type { InstallFiles } from "../../host/k3s/files";
import { configOf, installFiles, joinFile, TOOLS } from "../../host/k3s/files";
import { hostFlagsIn } from "../../host/k3s/host-flags";
import { CONFIG_FILE, serviceOf } from "../../host/k3s/paths";
import type { InstallInputs, InstallState } from "../../host/k3s/settings";
import { dataDirOf } from "../../host/k3s/settings";
import type { Join, K3sState, RunningFiles } from "../../host/k3s/state";
import { hasBegunToLeave, installOwner, joinMemo, k3sStateOf, startedMemo } from "../../host/k3s/state";
import { movedKubeletRoots, teardownItems } from "../../host/teardown";
import { treeKind } from "../../host/teardown/tree";
import { parentsOf } from "../../ledger/directory";
import { copiedFile, fileKind } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import type { Ledger } from "../../ledger/ledger";
import { ledgerOf } from "../../ledger/ledger";
import type { Wanted } from "../../ledger/reconcile";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { wantedJoin } from "../join-file";
import { isRolledBack, keepRunningBinary, keepRunningFiles } from "./running-files";
import { stageRelease } from "./staging";
import { dropTokenOverride, overrideToken } from "./token";

export interface Comparison extends K3sState {
  joined: boolean;
  /** A restart was begun and never seen through, so k3s may or may not run with the files that are there. */
  isMidRestart?: boolean;
  /** We last started it with exactly the wanted files, whatever has been put in their place since. */
  wasStartedAsWanted?: boolean;
  /** The release that we last saw it start on, if the ledger has that. */
  startedVersion?: string;
  /** Why k3s must restart. */
  stale: string[];
  /** What can be fixed while it runs. */
  untidy: string[];
}

export class Installation {
  private constructor(
    readonly machine: Machine,
    readonly inputs: InstallInputs,
    readonly release: Release,
    readonly claim: Claim,
    private readonly files: InstallFiles,
  ) {}

  static async of(machine: Machine, inputs: InstallInputs, release: Release): Promise<Installation> {
    const lacking = sh`for tool in ${TOOLS}; do
  found=$(command -v "$tool") && [ "$(readlink "$found")" != k3s ] || echo "$tool"
done`;
    const [claim, ledger, tools] = await Promise.all([
      claimOf(machine),
      ledgerOf(machine),
      machine.run("looking for kubectl", lacking),
    ]);
    const around = {
      claim,
      facts: machine.facts,
      hostFlags: hostFlagsIn(ledger),
      tools: tools.split("\n").filter(Boolean),
    };
    return new Installation(machine, inputs, release, claim, installFiles(inputs, release, around));
  }

  get dataDir(): string {
    return dataDirOf(this.inputs);
  }

  async compare(): Promise<Comparison> {
    const { machine, inputs, files } = this;
    const ledger = await ledgerOf(machine);
    const started = startedMemo.read(ledger);
    if (!started)
      return { ...(await k3sStateOf(machine, inputs.role, this.dataDir)), joined: false, stale: [], untidy: [] };

    const owner = installOwner(inputs.node);
    const [state, edited, untidy, unwanted, pem] = await Promise.all([
      k3sStateOf(machine, inputs.role, this.dataDir),
      differences(machine, owner, files.atStart),
      differences(machine, owner, [...files.anyTime, ...joinFile(joinMemo.read(ledger) ?? {})]),
      leftovers(machine, installOwner(inputs.node, "files"), this.#items(ledger)),
      leafCertificate(machine, inputs.role, this.dataDir),
    ]);
    const behind = edited.length === 0 && started.stamp !== files.stamp ? ["k3s was started with other settings"] : [];
    const stale = [...edited, ...behind, ...(pem ? nearExpiry("the node's certificate", pem) : [])];
    return {
      ...state,
      joined: true,
      isMidRestart: started.stamp === "",
      startedVersion: started.version,
      wasStartedAsWanted: started.stamp === files.stamp,
      stale,
      untidy: [
        ...untidy,
        ...unwanted,
        ...(hasBegunToLeave(ledger, inputs.node) ? ["an interrupted run had begun to remove it"] : []),
        ...(this.#wouldLeaveSqlite(ledger) ? ["its next start would move it to etcd"] : []),
      ],
    };
  }

  /** Writes the files. With `restarting`, it first notes that k3s no longer runs with them, in case we are cut off. */
  async write({ restarting, join: newJoin }: { restarting: boolean; join?: Join }): Promise<void> {
    const { machine, inputs } = this;
    const ledger = await ledgerOf(machine);
    const { stamp, before } = startedMemo.read(ledger) ?? {};
    if (restarting && before) await keepRunningBinary(machine, before, this.release);
    if (restarting && stamp)
      await reconcileAll(machine, [this.#started("", await keepRunningFiles(machine, inputs, this.release, stamp))]);
    // Each under its own owner, since pods may still use one that the stack file no longer names.
    const kubeletRoots = movedKubeletRoots(inputs).map((root) => ({
      owner: installOwner(inputs.node, "kubelet", root),
      items: [...parentsOf(root), item(treeKind, root, { keep: false })],
    }));
    const join = newJoin ?? (this.#wouldLeaveSqlite(ledger) ? {} : joinMemo.read(ledger));
    await reconcileAll(machine, [
      { owner: installOwner(inputs.node, "files"), items: this.#items(ledger) },
      ...kubeletRoots,
      ...(join ? [wantedJoin(inputs.node, join)] : []),
    ]);
    await dropTokenOverride(machine, inputs.node);
  }

  /** Puts back the files that k3s ran with, and says whether any differed. */
  async writeBack({ files }: RunningFiles): Promise<boolean> {
    const { machine, inputs } = this;
    const kept = Object.entries(files).flatMap(([path, { sha256, ...options }]) =>
      copiedFile(path, { copyOf: stagedPath(sha256), sha256 }, options),
    );
    const others = this.#items(await ledgerOf(machine)).filter((each) => !isRolledBack(each, this.dataDir));
    const owner = installOwner(inputs.node, "files");
    const dropped = await leftovers(machine, owner, [...others, ...kept]);
    const changed = await reconcile(machine, owner, [...others, ...kept]);

    // A rotated token stays rotated.
    const config = await machine.ask("reading the config file", sh`cat ${CONFIG_FILE}`);
    if (!config.includes(JSON.stringify(inputs.token))) await overrideToken(machine, inputs.node, inputs.token);
    return dropped.length + changed.length > 0;
  }

  async markStarted(stamp = this.files.stamp): Promise<void> {
    const tidy = { what: "tidying", script: sh`rm -rf ${STAGING_DIRECTORY}` };
    await reconcileAll(this.machine, [this.#started(stamp)], tidy);
  }

  /** Files that other people have added, and that beat ours. They are never deleted. */
  async overrides(): Promise<string[]> {
    const [ledger, texts] = await Promise.all([ledgerOf(this.machine), readServiceFiles(this.machine)]);
    const ours = ledger.saved(fileKind);
    const others = new Map([...texts].filter(([path]) => !ours.has(path)));
    const flags = Object.keys(configOf(this.inputs, { claim: this.claim, hostFlags: hostFlagsIn(ledger) }));
    return overridesIn(others, serviceOf(this.inputs.role), flags);
  }

  /** A move to etcd was cut off before the restart, and is no longer wanted. k3s has no way back from it. */
  #wouldLeaveSqlite(ledger: Ledger): boolean {
    return this.inputs.datastore === "sqlite" && "cluster-init" in (joinMemo.read(ledger) ?? {});
  }

  #items(ledger: Ledger): Item[] {
    const { atStart, anyTime } = this.files;
    return [...teardownItems(this.inputs, adoptedMemo.read(ledger) !== undefined), ...atStart, ...anyTime];
  }

  #started(stamp: string, before?: RunningFiles): Wanted {
    const { node, role, version } = this.inputs;
    const started = startedMemo.set({
      role,
      stamp,
      ...(stamp === this.files.stamp && { version }),
      ...(before && { before }),
    });
    return { owner: installOwner(node, "started"), items: [started] };
  }
}

/** An unchanged release keeps its checksums, and so needs no download. */
async function releaseFor(
  machine: Machine,
  inputs: InstallInputs,
  source: Source,
  previous?: InstallState,
): Promise<Release> {
  const { token, config, version, airgapImages } = inputs;
  registerSecret(token, ...[...SECRET_FLAGS].map((flag) => config[flag]?.toString()));
  const kept = previous?.version === version && previous.airgapImages === airgapImages ? previous.release : undefined;
  return kept ?? resolveRelease(source, version, machine.facts.architecture, airgapImages);
}

/** The node's k3s as the inputs describe it. */
export async function plannedInstallation(
  machine: Machine,
  inputs: InstallInputs,
  source: Source,
  previous?: InstallState,
): Promise<Installation> {
  return Installation.of(machine, inputs, await releaseFor(machine, inputs, source, previous));
}

/** The same, once its release is on the machine. */
export async function stagedInstallation(
  machine: Machine,
  inputs: InstallInputs,
  source: Source,
  previous?: InstallState,
): Promise<Installation> {
  const release = await releaseFor(machine, inputs, source, previous);
  // Nothing is sent to a machine that is not ours.
  await claimOf(machine);
  const [installation] = await Promise.all([
    Installation.of(machine, inputs, release),
    stageRelease(machine, source, inputs.version, release, dataDirOf(inputs)),
  ]);
  return installation;
}
