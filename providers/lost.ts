// Machines that the operator has declared gone for good.
const fromConfig = new Set<string>();

/** A delete sees only stored state, so the roster passes on what the current config says. */
export function declareLost(cluster: string, names: string[]): void {
  for (const name of names) fromConfig.add(`${cluster}/${name}`);
}

export function isLost({ cluster, name }: { cluster: string; name: string }): boolean {
  return fromConfig.has(`${cluster}/${name}`) || (process.env.K3S_LOST_NODES ?? "").split(/[\s,]+/).includes(name);
}
