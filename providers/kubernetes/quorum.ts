export interface Voter {
  nodeName: string;
  healthy: boolean;
}

export function hasQuorum(members: Voter[]): boolean {
  return members.filter((member) => member.healthy).length > members.length / 2;
}

/** Those that are down leave first, because each of those departures makes the rest safer. */
export function inLeavingOrder<T extends Voter>(leaving: T[]): T[] {
  return leaving.toSorted((a, b) => Number(a.healthy) - Number(b.healthy));
}

/** Whether etcd keeps its quorum at every step while `joining` new members come and then these leave. */
export function survivesRemoval(members: Voter[], leaving: string[], joining: number): boolean {
  let left = [...members, ...Array.from({ length: joining }, () => ({ nodeName: "", healthy: true }))];
  const steps = inLeavingOrder(members.filter((member) => leaving.includes(member.nodeName)));
  return hasQuorum(members) && steps.every((gone) => hasQuorum((left = left.filter((member) => member !== gone))));
}
