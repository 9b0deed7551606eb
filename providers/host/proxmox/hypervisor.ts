// Reaching a Proxmox host, and finding a container that may have migrated since it was last seen.
import { Failure, indent } from "../../common/report";
import { ownerOf } from "../../ledger/subject";
import { HostKeyChanged, Unreachable } from "../../ssh/login-errors";
import type { Machine } from "../../ssh/machine";
import { connectAsFound } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import type { Guest } from "./pct";
import { observeGuest } from "./pct";

/** No node's name has an `@`, so a hypervisor can be a node too. */
export function guestOwner({ cluster, name }: Pick<Target, "cluster" | "name">, ...part: string[]): string {
  return ownerOf({ cluster, name: `@${name}` }, ...part);
}

/** Like `connect`, with advice that fit a hypervisor. */
export function reachHypervisor(hypervisor: Target): Promise<Machine> {
  const { name } = hypervisor;
  return connectAsFound(hypervisor).catch((error: Error) => {
    const cause = error.message.replace(/\n.*$/, "");
    if (error instanceof HostKeyChanged) {
      throw new HostKeyChanged(`${cause}\nIf that is right, pin it as k3s:proxmox.hypervisors.${name}.ssh.hostKey.`);
    }
    if (!(error instanceof Unreachable)) throw error;
    const forGood = `list it in k3s:removal.lost (for destroy: K3S_LOST_NODES=${name})`;
    throw new Unreachable(
      `${cause}\nBring it back and run again. If it is permanently lost, remove it from k3s:proxmox.hypervisors and ${forGood}.`,
    );
  });
}

export function unlessDown(error: Error): undefined {
  if (error instanceof Unreachable) return undefined;
  throw error;
}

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
