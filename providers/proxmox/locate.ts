// Finds a container, which may have migrated since it was last seen.
import type { Machine } from "../remote/machine";
import type { Target } from "../remote/target";
import { Failure, indent } from "../report";
import { reachHypervisor, unlessDown } from "./hypervisor";
import type { Guest } from "./pct";
import { observeGuest } from "./pct";

export interface Sought {
  name: string;
  id: number;
  /** Tells the node from another container with the same id. */
  machineId: string;
  /** The only hypervisor on which a stopped container, which cannot be asked, is taken to be the node. */
  lastSeenOn?: string;
}

export interface Located {
  hypervisor: Target;
  machine: Machine;
  guest: Guest;
}

export class NotLocated extends Failure {}

export async function locate({ name, id, machineId, lastSeenOn }: Sought, hypervisors: Target[]): Promise<Located> {
  const misses: string[] = [];
  const likeliestFirst = hypervisors.toSorted((a, b) => Number(b.name === lastSeenOn) - Number(a.name === lastSeenOn));
  for (const hypervisor of likeliestFirst) {
    const machine = await reachHypervisor(hypervisor).catch(unlessDown);
    const guest = machine && (await observeGuest(machine, id));
    const isTheNode = guest?.running ? guest.running.machineId === machineId : hypervisor.name === lastSeenOn;
    if (machine && guest && isTheNode) return { hypervisor, machine, guest };
    const found = guest ? `its container ${id} is ${guest.running ? "another machine" : "stopped"}` : "not there";
    misses.push(`${hypervisor.name}: ${machine ? found : "does not answer over SSH"}`);
  }
  throw new NotLocated(
    `${name}: it is not container ${id} on any listed hypervisor:\n${indent(misses.join("\n"))}\n` +
      "Check the node's proxmox.id, and that its host is in k3s:proxmox.hypervisors.",
  );
}
