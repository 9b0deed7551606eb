// One node's k3s as it should be, compared with the machine and written to it.
import { adoptedMemo } from "../adoption/memo";
import type { Release } from "../artifacts/release";
import { STAGING_DIRECTORY } from "../artifacts/stage";
import type { Claim } from "../cluster/node-identity";
import { claimOf } from "../cluster/node-identity";
import type { Item } from "../ledger/kind";
import { ledgerOf } from "../ledger/ledger";
import { differences, reconcile } from "../ledger/reconcile";
import { ownerOf } from "../on-node";
import type { Machine } from "../remote/machine";
import { sh } from "../remote/shell";
import type { Target } from "../remote/target";
import { leafCertificate, nearExpiry } from "./certificates";
import type { InstallFiles, Join } from "./files";
import { installFiles, joinFile, TOOLS } from "./files";
import { hostFlagsIn } from "./host-flags";
import type { InstallInputs } from "./inputs";
import { dataDirOf } from "./inputs";
import type { Standing } from "./standing";
import { joinMemo, standingOf, startedMemo } from "./standing";
import { traces } from "./teardown";

export const installOwner = (node: Target, ...part: string[]): string => ownerOf(node, "k3s", ...part);

export async function writeJoin(machine: Machine, node: Target, join: Join): Promise<void> {
  await reconcile(machine, installOwner(node, "join"), [joinMemo.set(join), ...joinFile(join)]);
}

export interface Comparison extends Standing {
  joined: boolean;
  /** Why k3s must restart. */
  stale: string[];
  /** What can be mended while it runs. */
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
    const around = { claim, hostFlags: hostFlagsIn(ledger), tools: tools.split("\n").filter(Boolean) };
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
      return { ...(await standingOf(machine, inputs.role, this.dataDir)), joined: false, stale: [], untidy: [] };

    const owner = installOwner(inputs.node);
    const [standing, edited, untidy, pem] = await Promise.all([
      standingOf(machine, inputs.role, this.dataDir),
      differences(machine, owner, files.atStart),
      differences(machine, owner, [...files.anyTime, ...joinFile(joinMemo.read(ledger) ?? {})]),
      leafCertificate(machine, inputs.role, this.dataDir),
    ]);
    const behind = edited.length === 0 && started.stamp !== files.stamp ? ["k3s was started with other settings"] : [];
    const stale = [...edited, ...behind, ...(pem ? nearExpiry("the node's certificate", pem) : [])];
    return { ...standing, joined: true, stale, untidy };
  }

  /** Writes the files. With `restarting`, it first notes that k3s no longer runs with them, in case we are cut off. */
  async write({ restarting }: { restarting: boolean }): Promise<void> {
    const { machine, inputs, files } = this;
    const ledger = await ledgerOf(machine);
    if (restarting && startedMemo.read(ledger)) await this.#stamp("");
    const items: Item[] = [
      ...traces(inputs, adoptedMemo.read(ledger) !== undefined),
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
