// What a failed or killed run left on nodes, where no resource in the state would come for it.
import { allReported } from "../../common/report";
import { STAGING_DIRECTORY } from "../../host/artifacts/stage";
import { undoChanges } from "../../host/changes";
import { startedMemo } from "../../host/k3s/state";
import { ledgerOf } from "../../ledger/ledger";
import { ownerOf } from "../../ledger/subject";
import type { Machine } from "../../ssh/machine";
import { connectIfThere } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";

async function onEach(nodes: Target[], work: (machine: Machine, node: Target) => Promise<void>): Promise<void> {
  const visit = async (node: Target): Promise<void> => {
    const machine = node.paused ? undefined : await connectIfThere(node);
    if (machine) await work(machine, node);
  };
  await allReported(nodes.map(visit));
}

/** A create that did not finish is in the ledger and not in the state, so a revert deletes nothing. */
export function undoUnwanted(nodes: Target[], parts: Record<string, string[]>): Promise<void> {
  return onEach(nodes, (machine, node) =>
    undoChanges(machine, ...(parts[node.name] ?? []).map((part) => ownerOf(node, part))),
  );
}

/** Deletes releases that were sent and never installed. */
export function dropStagedFiles(nodes: Target[]): Promise<void> {
  return onEach(nodes, async (machine) => {
    // A node in the middle of a restart, which this run left out, needs them to roll back.
    if (startedMemo.read(await ledgerOf(machine))?.before) return;
    await machine.run("tidying", sh`rm -rf ${STAGING_DIRECTORY}`);
  });
}
