// A node's settings come in layers: the cluster's, those of its groups, and its own. This is how they merge.
import type { Role } from "./flags";
import { mergeFlags } from "./flags";
import type { Path } from "./problems";
import type { Settings } from "./sections/node";
import { DEFAULT_SETTINGS } from "./sections/node";
import { dottedKey, mergePrep } from "./sections/prep";
import type { SshConfig } from "./sections/ssh";
import { isMap } from "./values";

export interface Layer {
  /** Where it is in the stack file. The cluster's layer is at the top, and has an empty path. */
  path: Path;
  role?: Role;
  settings: Partial<Settings>;
  /** The names of what it takes away from the layers before it. */
  unset: string[];
}

/** A key, whether given as text or as a file, replaces both forms. */
export function mergeSsh(below: SshConfig, over: SshConfig = {}): SshConfig {
  const { privateKey, privateKeyFile, ...keyless } = below;
  return { ...(over.privateKey || over.privateKeyFile ? keyless : below), ...over };
}

/** Kubernetes allows one taint for each key and effect. */
function mergeTaints(below: string[], over: string[] = []): string[] {
  const withoutValue = (taint: string): string => taint.replace(/=[^:]*/, "");
  const replaced = over.map(withoutValue);
  return [...below.filter((taint) => !replaced.includes(withoutValue(taint))), ...over];
}

function mergeTwo(below: Settings, over: Partial<Settings>): Settings {
  return {
    ...below,
    ...over,
    labels: { ...below.labels, ...over.labels },
    taints: mergeTaints(below.taints, over.taints),
    ssh: mergeSsh(below.ssh, over.ssh),
    prep: mergePrep(below.prep, { ...DEFAULT_SETTINGS.prep, ...over.prep }),
    config: mergeFlags(below.config, over.config ?? {}),
    env: { ...below.env, ...over.env },
    reserved: {
      system: { ...below.reserved.system, ...over.reserved?.system },
      kube: { ...below.reserved.kube, ...over.reserved?.kube },
    },
    hooks: { ...below.hooks, ...over.hooks },
    preflight: { waive: [...below.preflight.waive, ...(over.preflight?.waive ?? [])] },
    staticPods: { ...below.staticPods, ...over.staticPods },
  };
}

/** Later layers win. */
export function mergeSettings(...layers: Partial<Settings>[]): Settings {
  return layers.reduce<Settings>(mergeTwo, DEFAULT_SETTINGS);
}

/** What `unset` may call an item of a list: a file or a mount by its path, a taint or an argument also by its key. */
function namesOfItem(item: unknown): unknown[] {
  if (typeof item !== "string") return isMap(item) ? [item.path] : [];
  return [item, item.replace(/^--/, "").replace(/[=:].*/s, ""), item.replace(/\.service$/, "")];
}

/** Values that a layer gives as a whole, and that can only be taken away as a whole. */
const WHOLE = /^(runtime|staticPods\..+)$/;

function without(value: unknown, names: string[], prefix = ""): unknown {
  const isNamed = (step: unknown): boolean => names.includes(prefix + String(step));
  if (Array.isArray(value)) return value.filter((item) => !namesOfItem(item).some(isNamed));
  if (!isMap(value)) return value;
  const isSysctl = prefix.startsWith("prep.sysctl");
  const kept = Object.entries(value).filter(([key]) => !isNamed(key) && !(isSysctl && isNamed(dottedKey(key))));
  const leadsOn = (path: string): boolean => !WHOLE.test(path) && names.some((name) => name.startsWith(`${path}.`));
  return Object.fromEntries(
    kept.map(([key, item]) => [key, leadsOn(prefix + key) ? without(item, names, `${prefix}${key}.`) : item]),
  );
}

/** Every name by which `unset` can take something away from these settings. */
export function namesIn(value: unknown, prefix = ""): string[] {
  if (Array.isArray(value)) return value.flatMap(namesOfItem).map((name) => prefix + String(name));
  const isSysctl = prefix.startsWith("prep.sysctl");
  return Object.entries(isMap(value) ? value : {}).flatMap(([key, item]) => [
    prefix + key,
    ...(isSysctl ? [prefix + dottedKey(key)] : []),
    ...(WHOLE.test(prefix + key) ? [] : namesIn(item, `${prefix}${key}.`)),
  ]);
}

/** The settings of each layer, less what later layers take away. */
export function remainingSettings(layers: Layer[]): Partial<Settings>[] {
  return layers.map(({ settings }, index) => {
    const unset = layers.slice(index + 1).flatMap((later) => later.unset);
    return unset.length > 0 ? (without(settings, unset) as Partial<Settings>) : settings;
  });
}

/** Where the user wrote a node's value: in the last layer that has it, or else in the node's own. */
export function originOf({ layers }: { layers: Layer[] }, has: (settings: Partial<Settings>) => unknown): Path {
  return (layers.findLast(({ settings }) => has(settings)) ?? layers.at(-1))?.path ?? [];
}

/** Where the user wrote an item of one of a node's `prep` lists. */
export function originOfItem({ layers }: { layers: Layer[] }, list: "files" | "mounts", item: object): Path {
  return layers.flatMap(({ path, settings }) => {
    const index = settings.prep?.[list].findIndex((written) => written === item) ?? -1;
    return index < 0 ? [] : [...path, "prep", list, index];
  });
}

/** Under which of `groups`, `nodes` and `proxmox` a node is given a value. */
export function keysGiving({ layers }: { layers: Layer[] }, has: (settings: Partial<Settings>) => unknown): string[] {
  return layers.filter(({ settings }) => has(settings)).flatMap(({ path }) => path.slice(0, 1).map(String));
}
