// Restarting a container with new settings, and going back if they cut it off.
import { Failure, messageOf, progress, withHeartbeat } from "../../common/report";
import { optionsIn } from "../../host/proxmox/conf";
import type { Located } from "../../host/proxmox/hypervisor";
import { awaitUnlocked, restart, RESTART_SECONDS, setOptions } from "../../host/proxmox/pct";
import type { Changes } from "../../host/proxmox/settings";
import type { Machine } from "../../ssh/machine";
import { awaitMachine } from "../../ssh/pool";
import { lines } from "../../ssh/shell";
import type { Target } from "../../ssh/target";

export async function restartOnHypervisor(
  hypervisor: Machine,
  vmId: number,
  name: string,
  changes: Changes = {},
): Promise<void> {
  const step = `restarting container ${vmId}`;
  progress(name, step);
  const script = lines(Object.keys(changes).length > 0 && setOptions(vmId, changes), restart(vmId));
  await withHeartbeat(name, () => step, hypervisor.run(step, script, RESTART_SECONDS));
}

export async function restartContainer(
  { machine: hypervisor, guest }: Located,
  vmId: number,
  node: Target,
  old: Machine,
  changes: Changes,
): Promise<void> {
  const restartWith = async (options: Changes): Promise<void> => {
    await awaitUnlocked(hypervisor, vmId);
    old.connection.close();
    await restartOnHypervisor(hypervisor, vmId, node.name, options);
  };
  const awaitBoot = (): Promise<unknown> => awaitMachine(node, RESTART_SECONDS, old.facts.bootId);

  await restartWith(changes);
  try {
    await awaitBoot();
  } catch (error) {
    // The next run needs SSH to the container, so a revert alone could not mend its link.
    const net0 = optionsIn(guest.conf).get("net0");
    if (!changes.net0 || !net0) throw error;
    await restartWith({ net0 });
    await awaitBoot();
    const advice = `Container ${vmId} has its earlier network settings again. Check bridge, vlan and gateway.`;
    throw new Failure(`${messageOf(error)}\n${advice}`);
  }
}
