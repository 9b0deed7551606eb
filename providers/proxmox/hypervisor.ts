// A Proxmox host. The resource remembers its host key, and its delete undoes what a failed create left there.
import * as z from "zod";
import { release } from "../ledger/reconcile";
import { defineProvider } from "../lifecycle";
import { isLost } from "../removals";
import { ownerOf } from "../on-node";
import { HostKeyChanged, Unreachable } from "../remote/login-errors";
import type { Machine } from "../remote/machine";
import { connectAsFound } from "../remote/pool";
import { sh } from "../remote/shell";
import type { Target } from "../remote/target";
import { target, withHostKey } from "../remote/target";
import { Failure, note } from "../report";

/** No node's name has an `@`, so a hypervisor can be a node too. */
export function guestOwner({ cluster, name }: Pick<Target, "cluster" | "name">, ...part: string[]): string {
  return ownerOf({ cluster, name: `@${name}` }, ...part);
}

/** Like `connect`, with ways out that fit a hypervisor. */
export function reachHypervisor(hypervisor: Target): Promise<Machine> {
  const { name } = hypervisor;
  return connectAsFound(hypervisor).catch((error: Error) => {
    const cause = error.message.replace(/\n.*$/, "");
    if (error instanceof HostKeyChanged) {
      throw new HostKeyChanged(`${cause}\nIf that is right, pin it as k3s:proxmox.hypervisors.${name}.ssh.hostKey.`);
    }
    if (!(error instanceof Unreachable)) throw error;
    const forGood = `list it in k3s:removal.lost (for destroy: K3S_LOST_NODES=${name})`;
    throw new Unreachable(`${cause}\nBring it back and run again. If it is gone for good, unlist it and ${forGood}.`);
  });
}

export function unlessDown(error: Error): undefined {
  if (error instanceof Unreachable) return undefined;
  throw error;
}

const inputs = z.object({ hypervisor: target });
const results = z.object({ hostKey: z.string() });

export type HypervisorInputs = z.output<typeof inputs>;
export type HypervisorResults = z.output<typeof results>;

export const hypervisorProvider = defineProvider<HypervisorInputs, HypervisorResults>({
  inputs,
  results,

  async apply({ hypervisor }, previous) {
    const hostKey = hypervisor.ssh.hostKey ?? previous?.hostKey;
    const machine = await reachHypervisor(withHostKey(hypervisor, hostKey));
    const { status } = await machine.attempt("looking for Proxmox VE", sh`command -v pct && [ -d /etc/pve/lxc ]`);
    if (status === 0) return { hostKey: hostKey ?? machine.session.hostKey };
    throw new Failure(
      `${hypervisor.name}: ${hypervisor.ssh.host} has no pct or no /etc/pve/lxc, so Proxmox VE does not run there. ` +
        `Check k3s:proxmox.hypervisors.${hypervisor.name}.host.`,
    );
  },

  async remove({ hypervisor, hostKey }) {
    const reaching = reachHypervisor(withHostKey(hypervisor, hostKey));
    const machine = await (isLost(hypervisor) ? reaching.catch(unlessDown) : reaching);
    if (machine) return release(machine, guestOwner(hypervisor));
    note(hypervisor.name, `${hypervisor.name} is declared lost and does not answer, so nothing on it is undone`);
  },
});
