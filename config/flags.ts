// k3s flags by their own names. `k3s-flags.json` lists those of k3s v1.37.
import * as z from "zod";
import known from "./k3s-flags.json";
import type { Problem } from "./problems";
import type { Later } from "./values";
import { bool, didYouMean, integer, later, listOf, mapOf, matching, parseInto, text } from "./values";

export type Role = "server" | "agent";
export type FlagValue = Later<string> | number | boolean | Later<string>[];
export type Flags = Record<string, FlagValue>;
export type FlagArgs = Record<string, FlagValue | readonly Later<string>[]>;

export const isRole = (name: string): name is Role => name === "server" || name === "agent";

export const FLAG_TYPES: Record<string, string> = { ...known.both, ...known.server, ...known.agent };

const VALUES: Record<string, z.ZodType<FlagValue>> = {
  string: later(text),
  duration: matching(/^(\d+(\.\d+)?(ns|us|ms|s|m|h))+$/, "a duration such as 5m"),
  int: integer(0, 2 ** 31),
  bool,
  list: listOf(later(text)),
};

/** Text only: YAML reads an unquoted 0644 as 420 or 644, and nothing tells which was meant. */
export const fileMode = z
  .string({
    error: ({ input }) =>
      `${typeof input === "number" ? `YAML read this mode as the number ${input}` : "must be a mode"}; put it in quotes, as "0644"`,
  })
  .regex(/^0?[0-7]{3,4}$/, 'must be an octal mode such as "0644"');

const SPLIT_ROLES = "remove it, because every server must run the whole control plane";

/** Flags that the product sets or cannot work with, and what to do instead. */
export const OWNED_FLAGS: Record<string, string> = {
  server: "remove it, because nodes find their servers in k3s:nodes",
  "cluster-init": "use k3s:datastore",
  "cluster-reset": "use `k3s-pulumi restore`",
  "cluster-reset-restore-path": "use `k3s-pulumi restore`",
  config: "put the file's flags here instead",
  token: "use k3s:token",
  "token-file": "use k3s:token",
  "agent-token-file": "use agent-token",
  "data-dir": "use k3s:dataDir",
  "node-name": "use the node's name under k3s:nodes, or k3s:nodeNames",
  "with-node-id": "use the node's name under k3s:nodes, or k3s:nodeNames",
  "node-label": "use the node's labels",
  "node-taint": "use the node's taints",
  "node-ip": "use the node's address",
  "cluster-cidr": "use k3s:network.podCidr",
  "service-cidr": "use k3s:network.serviceCidr",
  "cluster-domain": "use k3s:network.domain",
  "flannel-backend": "use k3s:network.cni and k3s:network.flannel.backend",
  "datastore-endpoint": "use k3s:datastore",
  docker: "use k3s:runtime",
  "container-runtime-endpoint": "use k3s:runtime",
  rootless: "remove it, because k3s is installed as a system service",
  "disable-agent": "use a taint to keep workloads off a server",
  "disable-apiserver": SPLIT_ROLES,
  "disable-etcd": SPLIT_ROLES,
};

export const SECRET_FLAGS = new Set([
  "agent-token",
  "datastore-endpoint",
  "etcd-s3-access-key",
  "etcd-s3-secret-key",
  "etcd-s3-session-token",
  "vpn-auth",
]);

function valueSchema(name: string): z.ZodType<FlagValue> {
  const refuse = (error: string): z.ZodNever => z.never({ error });
  if (Object.hasOwn(OWNED_FLAGS, name)) return refuse(`is managed by k3s-pulumi; ${OWNED_FLAGS[name]}`);
  if (name === "write-kubeconfig-mode") return fileMode;
  const bare = name.replace(/^-+|\+$/g, "");
  if (bare !== name && Object.hasOwn(FLAG_TYPES, bare))
    return refuse(`must have no leading dashes or trailing +; write ${bare}`);
  return VALUES[FLAG_TYPES[name] ?? ""] ?? refuse(`is not a k3s flag${didYouMean(name, Object.keys(FLAG_TYPES))}`);
}

export const flags = mapOf(z.string(), z.unknown()).transform((given, context) => {
  const parsed: Flags = {};
  for (const [name, value] of Object.entries(given)) {
    if (value === null && Object.hasOwn(FLAG_TYPES, name)) continue;
    const flag = parseInto(context, name, valueSchema(name), value);
    if (flag !== undefined) parsed[name] = flag;
  }
  return parsed;
}) as z.ZodType<Flags, FlagArgs>;

export function flagsOfOtherRole(given: Flags, role: Role, path: Problem["path"]): Problem[] {
  const other = role === "agent" ? "server" : "agent";
  return Object.keys(given)
    .filter((name) => Object.hasOwn(known[other], name))
    .map((name) => ({ path: [...path, name], message: `is for ${other}s only; move it to k3s:${other}Config` }));
}

export function mustBeEqualOnAllServers(name: string): boolean {
  return known.equalOnAllServers.includes(name);
}

const isList = (value: unknown): value is unknown[] => Array.isArray(value);

/** Later layers win, but lists add up. k3s lets the last `name=value` of an `*-arg` list win. */
export function mergeFlags<V>(...layers: Record<string, V>[]): Record<string, V> {
  const merged: Record<string, V> = {};
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const earlier = merged[name];
    const both = isList(earlier) && isList(value);
    merged[name] = both ? ([...new Set([...earlier.filter((v) => !value.includes(v)), ...value])] as V) : value;
  }
  return merged;
}

/** The value that a list such as `kubelet-arg` gives to `name`. */
export function argumentOf(list: FlagValue | undefined, name: string): string | undefined {
  const items = Array.isArray(list) ? list.filter((item) => typeof item === "string") : [];
  return items.findLast((item) => item.replace(/^--/, "").startsWith(`${name}=`))?.replace(/^[^=]*=/, "");
}
