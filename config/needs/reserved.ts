import type { NeedsOf } from "./needs";

export const reservedNeeds: NeedsOf = (cluster, node) => {
  const args = (["system", "kube"] as const).flatMap((holder) => {
    const { cpu, memory, ephemeralStorage, pid } = { ...cluster.reserved[holder], ...node.reserved[holder] };
    const amounts = Object.entries({ cpu, memory, "ephemeral-storage": ephemeralStorage, pid })
      .filter(([, amount]) => amount !== undefined)
      .map(([resource, amount]) => `${resource}=${amount}`);
    return amounts.length > 0 ? [`${holder}-reserved=${amounts.join(",")}`] : [];
  });
  return args.length > 0 ? { flags: { "kubelet-arg": args } } : {};
};
