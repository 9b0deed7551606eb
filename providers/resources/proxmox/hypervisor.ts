// A Proxmox host. The resource remembers its host key, and its delete undoes what a failed create left there.
import * as z from "zod";
import { Failure, note } from "../../common/report";
import { undoChanges } from "../../host/changes";
import { guestOwner, reachHypervisor, unlessDown } from "../../host/proxmox/hypervisor";
import { isLost } from "../../procedures/run";
import { defineProvider } from "../../pulumi/provider";
import { keptWhenReplaced } from "../../pulumi/replacement";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { target, withHostKey } from "../../ssh/target";

const inputs = z.object({ hypervisor: target });
const results = z.object({ hostKey: z.string() });

export type HypervisorInputs = z.output<typeof inputs>;
export type HypervisorResults = z.output<typeof results>;

const provider = defineProvider<HypervisorInputs, HypervisorResults>({
  inputs,
  results,

  async apply({ hypervisor }, _context, previous) {
    const hostKey = hypervisor.ssh.hostKey ?? previous?.hostKey;
    const machine = await reachHypervisor(withHostKey(hypervisor, hostKey));
    const { status } = await machine.attempt("looking for Proxmox VE", sh`command -v pct && [ -d /etc/pve/lxc ]`);
    if (status === 0) return { hostKey: hostKey ?? machine.connection.hostKey };
    throw new Failure(
      `${hypervisor.name}: ${hypervisor.ssh.host} has no pct or no /etc/pve/lxc, so Proxmox VE does not run there. ` +
        `Check k3s:proxmox.hypervisors.${hypervisor.name}.host.`,
    );
  },

  async remove({ hypervisor, hostKey }) {
    const reaching = reachHypervisor(withHostKey(hypervisor, hostKey));
    const machine = await (isLost(hypervisor) ? reaching.catch(unlessDown) : reaching);
    if (machine) return undoChanges(machine, guestOwner(hypervisor));
    note(hypervisor.name, `${hypervisor.name} is declared lost and does not answer, so nothing on it is undone`);
  },
});

export const hypervisorProvider = keptWhenReplaced("ProxmoxHypervisor", (bag) => bag.hypervisor as Target, provider);
