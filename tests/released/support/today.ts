// All that these tests need from the inside of today's code.
import { KINDS } from "../../../providers/host/changes";
import { claimMemo } from "../../../providers/host/claim/claim";
import { startedMemo } from "../../../providers/host/k3s/state";
import { ledgerOf } from "../../../providers/ledger/ledger";
import { Machine } from "../../../providers/ssh/machine";

export { readArchive } from "../../../cli/backup/archive";
export { deployedNodes } from "../../../cli/stack-nodes";
export { programCommand } from "../../../providers/programs/program";

export const kindNamed = (name: string) => KINDS.find((kind) => kind.name === name);

/** By their ids in a ledger. */
export const memos = { claim: claimMemo, started: startedMemo };

/** Reads a ledger from the machine that it was written on. */
export function openLedger(text: string) {
  const run = async () => ({ status: 0, stdout: text, stderr: "" });
  const facts = { machineId: JSON.parse(text).machine };
  return ledgerOf(new Machine("node1", { host: "192.0.2.11" }, { run }, facts));
}
