import { Failure } from "../../common/report";
import { isOfFirstRelease } from "../../host/claim/claim";
import { SYSTEM_PARTS } from "../../host/prep/system";
import { generationMemo } from "../../ledger/generation";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";

const systemGeneration = generationMemo(SYSTEM_PARTS);

/** An older state may take a machine for prepared. k3s would then miss its mounts, and load modules that nothing unloads. */
export async function requirePrepared(machine: Machine): Promise<void> {
  const ledger = await ledgerOf(machine);
  if (systemGeneration.read(ledger) || isOfFirstRelease(ledger)) return;
  throw new Failure(`${machine.name}: the machine is not prepared for k3s. Run \`pulumi up --refresh\`.`);
}
