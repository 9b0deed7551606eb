// Short of `destroy`, a machine is deleted only with consent that names it. The roster asks, as it sees nodes go.
import type { Bag, Refusal } from "../lifecycle";

type Members = Record<string, { instance?: string } | undefined>;

export function machineDeletions(olds: Bag, news: Bag): Refusal[] {
  const [before = {}, after = {}] = [olds.members, news.members] as (Members | undefined)[];
  const { deleteMachines = [] } = (news.__removal ?? {}) as { deleteMachines?: string[] };
  const reasons = Object.keys(before).flatMap((name) => {
    if (!before[name]?.instance && after[name]?.instance) {
      return `${name}: it has a machine already. Give the new machine a node of its own, then remove this one.`;
    }
    if (!before[name]?.instance || after[name]?.instance) return [];
    if (after[name]) {
      return `${name}: without proxmox.create its machine would be deleted under it. Put that back, or remove the node.`;
    }
    const consent = `To agree, list ${name} in k3s:removal.deleteMachines.`;
    return deleteMachines.includes(name) ? [] : `${name}: its machine would be deleted, with all its disks. ${consent}`;
  });
  return reasons.map((reason) => ({ property: "nodes", reason }));
}
