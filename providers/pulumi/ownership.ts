// A replaced resource has two copies for a while, which stand for the same entries of a ledger. Only one owns them.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { reconcileAll } from "../host/changes";
import { isClaimedAs, isOfFirstRelease } from "../host/claim/claim";
import { installOwner } from "../host/k3s/state";
import { generationMemo } from "../ledger/generation";
import type { Ledger } from "../ledger/ledger";
import { ledgerOf } from "../ledger/ledger";
import type { Memo } from "../ledger/memo";
import type { Wanted } from "../ledger/reconcile";
import { recordingAlso } from "../ledger/reconcile";
import { isOwnedBy, ownerOf } from "../ledger/subject";
import { isUnlisted } from "../procedures/run";
import type { Machine } from "../ssh/machine";
import { connect } from "../ssh/pool";
import type { Target } from "../ssh/target";

/**
 * Tells the copies apart, also in a later run. The ledger holds that of the copy which owns the entries. State from
 * before there were generations has none.
 */
export const generated = z.object({ generation: z.string().optional() });

export type Generated = z.output<typeof generated>;

type Copy = Generated & { node: Target };

/** Of one type of resource. */
export class Ownership {
  readonly #owningCopy: Memo<string>;

  constructor(
    private readonly parts: string[],
    private readonly isAlwaysRecorded: boolean,
  ) {
    this.#owningCopy = generationMemo(parts);
  }

  /**
   * Ownership is taken last, so that the old copy stays the owner if the new one is never saved. Where nothing is owned
   * yet, it is taken with the first change, which saves a write; but a failed update would not save a new generation.
   */
  async takeWith<T>(
    machine: Machine,
    node: Target,
    previous: Generated | undefined,
    work: () => Promise<T>,
  ): Promise<T & Generated> {
    const generation = previous?.generation ?? randomUUID();
    const owner = ownerOf(node, this.parts[0] ?? "", "generation");
    const ownership: Wanted = { owner, items: [this.#owningCopy.set(generation)] };
    const ridesWith = this.parts.map((part) => ownerOf(node, part));
    const hasEntries = (ledger: Ledger): boolean =>
      ledger.entries.some(({ owners }) => owners.some((each) => ridesWith.some((own) => isOwnedBy(each, own)))) ||
      this.#owningCopy.read(ledger) !== undefined;
    const isSaved = !previous || previous.generation !== undefined;
    const isFirstCopy = isSaved && !hasEntries(await ledgerOf(machine));
    const result = await (isFirstCopy ? recordingAlso(machine, { ...ownership, ridesWith }, work) : work());
    // The work may have rebooted the machine.
    const now = await connect(node);
    // Where no copy's delete would do anything, it does not matter which is the owner.
    if (this.isAlwaysRecorded || hasEntries(await ledgerOf(now))) await reconcileAll(now, [ownership]);
    return { ...result, generation };
  }

  /** An older state knows a copy that has been replaced since, and whose delete would undo nothing; or one that was deleted. */
  drift(ledger: Ledger, copy: Copy): string | undefined {
    if (this.#isSuperseded(ledger, copy)) return "the machine was last changed by another copy of this resource";
    const isMissing = this.isAlwaysRecorded && !isOfFirstRelease(ledger) && !this.#owningCopy.read(ledger);
    return isMissing ? "the machine has no record of this resource" : undefined;
  }

  /** Whether this copy's delete is the one to undo the entries. */
  mayUndo(ledger: Ledger, copy: Copy): boolean {
    if (!this.#isSuperseded(ledger, copy)) return true;
    // An imported state may lack the owner. Once a removed node's k3s is gone, it does no harm which copy undoes the rest.
    const { node } = copy;
    const hasK3s = ledger.entries.some(({ owners }) => owners.some((owner) => isOwnedBy(owner, installOwner(node))));
    return isUnlisted(node) && isClaimedAs(ledger, node) && !hasK3s;
  }

  #isSuperseded(ledger: Ledger, { node, generation }: Copy): boolean {
    const owner = this.#owningCopy.read(ledger);
    // A paused node's copy could neither take ownership nor learn from a refresh that it had lost it.
    return owner !== undefined && owner !== generation && !node.paused;
  }
}
