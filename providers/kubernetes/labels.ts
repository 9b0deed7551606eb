// Labels and taints on the live Node. Those that others put there stay.
import { isDeepStrictEqual } from "node:util";
import type { KubeNode, Taint } from "./objects";

export interface LabelsAndTaints {
  labels: Record<string, string>;
  taints: string[];
}

function parseTaint(text: string): Taint {
  const [, key = "", value, effect = ""] = /^([^=:]+)(?:=([^:]*))?:(.+)$/.exec(text) ?? [];
  return { key, ...(value && { value }), effect };
}

/** A merge patch that gives the Node these labels and taints, and takes away those we gave it before; nothing when it has them. */
export function labelsPatch(
  { metadata, spec }: KubeNode,
  want: LabelsAndTaints,
  before: LabelsAndTaints,
): object | undefined {
  const dropped = Object.keys(before.labels).filter(
    (name) => !Object.hasOwn(want.labels, name) && name in metadata.labels,
  );
  const changed = Object.entries(want.labels).filter(([name, value]) => metadata.labels[name] !== value);

  const wanted = want.taints.map(parseTaint);
  const ours = [...wanted, ...before.taints.map(parseTaint)];
  const isOurs = (taint: Taint): boolean =>
    ours.some(({ key, effect }) => key === taint.key && effect === taint.effect);
  const spelled = (taints: Taint[]): string[] =>
    taints.map(({ key, value = "", effect }) => `${key}=${value}:${effect}`).sort();
  const rightTaints = isDeepStrictEqual(spelled(spec.taints.filter(isOurs)), spelled(wanted));
  if (dropped.length + changed.length === 0 && rightTaints) return undefined;

  const labels = Object.fromEntries<string | null>([...dropped.map((name) => [name, null] as const), ...changed]);
  if (rightTaints) return { metadata: { labels } };
  // The list is replaced whole, so the patch must fail if someone has changed it since we looked.
  const taints = [...spec.taints.filter((taint) => !isOurs(taint)), ...wanted];
  return { metadata: { labels, resourceVersion: metadata.resourceVersion }, spec: { taints } };
}
