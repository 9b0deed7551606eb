// Without nesting or our lines, the systemd of most templates cannot start a privileged container's network.
import * as z from "zod";
import { reconcile } from "../../host/changes";
import { guestOwner, reachHypervisor } from "../../host/proxmox/hypervisor";
import { containerLines, linesKind } from "../../host/proxmox/lines";
import { awaitUnlocked, observeGuest } from "../../host/proxmox/pct";
import { LEDGER_DIRECTORY, ledgerOf } from "../../ledger/ledger";
import { sh } from "../../ssh/shell";
import { target } from "../../ssh/target";
import { restartOnHypervisor } from "./restart";

export const newContainer = z.object({ vmId: z.number(), hypervisor: target });

/** Gives a container that has just been created its lines, with no need to reach it over SSH. */
export async function fitNewContainer(
  name: string,
  { vmId, hypervisor }: z.output<typeof newContainer>,
): Promise<void> {
  const machine = await reachHypervisor(hypervisor);
  const { running } = (await observeGuest(machine, vmId)) ?? {};
  const isNode = sh`pct exec ${vmId} -- test -d ${LEDGER_DIRECTORY} 2>/dev/null`;
  if (!running || (await machine.holds(`looking into container ${vmId}`, isNode))) return;

  await awaitUnlocked(machine, vmId);
  const lines = containerLines(vmId, { machineId: running.machineId, disposable: true });
  await reconcile(machine, guestOwner(hypervisor, name, "lines"), [lines]);
  if ((await ledgerOf(machine)).saved(linesKind).get(String(vmId))?.staleBoot !== running.bootId) return;
  await restartOnHypervisor(machine, vmId, name);
}
