// One node's k3s as it should be, compared with the machine and written to it.
import { SECRET_FLAGS } from "../../../config/flags";
import { registerSecret } from "../../common/report";
import type { Release, Source } from "../../host/artifacts/release";
import { resolveRelease } from "../../host/artifacts/release";
import { STAGING_DIRECTORY } from "../../host/artifacts/stage";
import { differences, reconcile } from "../../host/changes";
import type { Claim } from "../../host/claim/claim";
import { adoptedMemo, claimOf } from "../../host/claim/claim";
import { leafCertificate, nearExpiry } from "../../host/k3s/certificates";
import type { InstallFiles } from "../../host/k3s/files";
import { installFiles, joinFile, TOOLS } from "../../host/k3s/files";
import { hostFlagsIn } from "../../host/k3s/host-flags";
import type { InstallInputs, InstallState } from "../../host/k3s/settings";
import { dataDirOf } from "../../host/k3s/settings";
import type { Join, K3sState } from "../../host/k3s/state";
import { installOwner, joinMemo, k3sStateOf, startedMemo } from "../../host/k3s/state";
import { teardownItems } from "../../host/teardown";
import type { Item } from "../../ledger/kind";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { stageRelease } from "./staging";

export async function writeJoin(machine: Machine, node: Target, join: Join): Promise<void> {
  await reconcile(machine, installOwner(node, "join"), [joinMemo.set(join), ...joinFile(join)]);
}

export interface Comparison extends K3sState {
  joined: boolean;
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
    const [state, edited, untidy, pem] = await Promise.all([
      k3sStateOf(machine, inputs.role, this.dataDir),
      differences(machine, owner, files.atStart),
      differences(machine, owner, [...files.anyTime, ...joinFile(joinMemo.read(ledger) ?? {})]),
      leafCertificate(machine, inputs.role, this.dataDir),
    ]);
    const behind = edited.length === 0 && started.stamp !== files.stamp ? ["k3s was started with other settings"] : [];
    const stale = [...edited, ...behind, ...(pem ? nearExpiry("the node's certificate", pem) : [])];
    return { ...state, joined: true, stale, untidy };
  }

  /** Writes the files. With `restarting`, it first notes that k3s no longer runs with them, in case we are cut off. */
  async write({ restarting }: { restarting: boolean }): Promise<void> {
    const { machine, inputs, files } = this;
    const ledger = await ledgerOf(machine);
    if (restarting && startedMemo.read(ledger)) await this.#stamp("");
    const items: Item[] = [
      ...teardownItems(inputs, adoptedMemo.read(ledger) !== undefined),
      ...files.atStart,
      ...files.anyTime,
    ];
    await reconcile(machine, installOwner(inputs.node, "files"), items);
    const join = joinMemo.read(ledger);
    if (join) await writeJoin(machine, inputs.node, join);
  }

  async markStarted(): Promise<void> {
    await Promise.all([this.#stamp(this.files.stamp), this.machine.run("tidying", sh`rm -rf ${STAGING_DIRECTORY}`)]);
  }

  async #stamp(stamp: string): Promise<void> {
    const { node, role } = this.inputs;
    await reconcile(this.machine, installOwner(node, "started"), [startedMemo.set({ role, stamp })]);
  }
}

/** The node's k3s as the inputs describe it. An unchanged release keeps its checksums, and so needs no download. */
export async function plannedInstallation(
  machine: Machine,
  inputs: InstallInputs,
  source: Source,
  previous?: InstallState,
): Promise<Installation> {
  const { token, config, version, airgapImages } = inputs;
  registerSecret(token, ...[...SECRET_FLAGS].map((flag) => config[flag]?.toString()));
  const kept = previous?.version === version && previous.airgapImages === airgapImages ? previous.release : undefined;
  const wanted = kept ?? (await resolveRelease(source, version, machine.facts.architecture, airgapImages));
  return Installation.of(machine, inputs, wanted);
}

export function stageInstallation({ machine, inputs, release, dataDir }: Installation, source: Source): Promise<void> {
  return stageRelease(machine, source, inputs.version, release, dataDir);
}
