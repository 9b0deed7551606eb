// The keys that a cluster has once, from what was read on its nodes.
import { isDeepStrictEqual } from "node:util";
import { canonicalHost } from "../../../config/addresses";
import { mustBeEqualOnAllServers, OWNED_FLAGS } from "../../../config/flags";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { registries as registriesSchema } from "../../../config/sections/registries";
import { parseDestination } from "../../../config/sections/ssh";
import { isMap } from "../../../config/values";
import { parseYaml } from "../../../config/yaml-file";
import { itemsOf } from "../../../providers/host/adoption/flags";
import { REGISTRIES_FILE } from "../../../providers/host/k3s/paths";
import { spell } from "../../../providers/procedures/adoption/compare";
import type { NodeReading } from "../../../providers/procedures/adoption/reading";
import type { Tree } from "./factor";
import { flagValue, OF_THE_CLUSTER, usersFlags } from "./node-settings";

export interface ClusterSettings {
  config: Tree;
  /** The flags that no server may have alone. */
  serverConfig: Tree;
  lost: string[];
  notes: string[];
}

export const isSharedByServers = (flag: string): boolean =>
  mustBeEqualOnAllServers(flag) || flag === "https-listen-port";

/** Without what is unset, and nothing if that leaves nothing. */
function section(keys: Tree): Tree | undefined {
  const set = Object.entries(keys).filter(([, value]) => value !== undefined);
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

/** Nothing when the flag has its default. */
function unusual({ flags }: NodeReading, flag: string): string | undefined {
  const value = spell(flag, flags[flag]);
  return value === spell(flag, undefined) ? undefined : value;
}

function networkOf(first: NodeReading): Tree | undefined {
  const ranges = (flag: string): string | string[] | undefined => {
    const given = unusual(first, flag);
    return given?.includes(",") ? itemsOf([given]) : given;
  };
  const backend = unusual(first, "flannel-backend");
  // Ours is named, or its directories on the nodes would no longer be wanted.
  const cni = backend === "none" ? (first.own?.cni ?? "none") : undefined;
  const kubeProxyReplacement = (cni === "cilium" && unusual(first, "disable-kube-proxy") === "true") || undefined;
  return section({
    podCidr: ranges("cluster-cidr"),
    serviceCidr: ranges("service-cidr"),
    domain: unusual(first, "cluster-domain"),
    cni,
    flannel: section({ backend: cni ? undefined : backend }),
    ...(cni && cni !== "none" && { [cni]: section({ mode: "external", kubeProxyReplacement }) }),
  });
}

function datastoreOf(first: NodeReading, servers: number): Tree | string | undefined {
  if (first.datastore === "external") return { endpoint: first.flags["datastore-endpoint"]?.[0] };
  if (first.datastore === "sqlite") return "sqlite";
  return servers % 2 === 0 ? { allowEvenServers: true } : undefined;
}

/** A virtual IP or load balancer that nodes join by, and that is in every server's certificate. */
function apiEndpointOf(readings: NodeReading[]): string | undefined {
  const servers = readings.filter(({ role }) => role === "server");
  const isShared = (host: string): boolean =>
    servers.every(({ flags, addresses, nodeName }) => {
      const isOwn = [...addresses, nodeName].map(canonicalHost).includes(canonicalHost(host));
      return !isOwn && itemsOf(flags["tls-san"]).includes(host);
    });
  const urls = readings.flatMap(({ flags }) => flags.server ?? []);
  const endpoints = urls.map((url) => url.replace(/^https:\/\/|\/$/g, ""));
  const port = servers[0]?.flags["https-listen-port"]?.[0] ?? "6443";
  return endpoints.find((one) => isShared(parseDestination(one)?.host ?? ""))?.replace(new RegExp(`:${port}$`), "");
}

/** Every value stays text, and an empty one is a map with nothing in it, as for a mirror that is only named. */
function parseRegistries(text: string): unknown {
  const filled = (value: unknown): unknown => {
    if (!isMap(value)) return value === "" || value === null ? {} : value;
    const entries = Object.entries(value).map(([key, item]) => [
      key,
      key === "insecure_skip_verify" ? item === "true" : filled(item),
    ]);
    return Object.fromEntries(entries);
  };
  try {
    return filled(parseYaml(text, { schema: "failsafe" }));
  } catch {
    return undefined;
  }
}

function registriesOf(readings: NodeReading[]): { registries?: unknown; notes: string[] } {
  const isEmbedded = ({ flags }: NodeReading): boolean =>
    flags.docker?.[0] !== "true" && !flags["container-runtime-endpoint"];
  const all = readings.filter(isEmbedded).map(({ registries = "" }) => parseRegistries(registries));
  if (all.every((one) => isDeepStrictEqual(one, {}))) return { notes: [] };
  const [registries] = all;
  const isSame = all.every((one) => isDeepStrictEqual(one, registries));
  if (isSame && registries && registriesSchema.safeParse(registries).success) return { registries, notes: [] };
  const why = isSame ? "has what k3s:registries cannot hold" : "differs between nodes";
  return { notes: [`${REGISTRIES_FILE} ${why}, so it stays on each node as it is; new nodes get none`] };
}

function sharedFlags(first: NodeReading, servers: NodeReading[]): Tree {
  const flags = { ...usersFlags(first) };
  // What any server disables is deleted from the cluster whenever that server starts.
  const disabled = servers.flatMap((server) => server.flags.disable ?? []);
  if (disabled.length > 0) flags.disable = disabled;
  if (unusual(first, "flannel-backend") === "none") {
    if (flags["disable-network-policy"]?.[0] === "true") delete flags["disable-network-policy"];
    else flags["disable-network-policy"] = ["false"];
    if (first.own?.cni === "cilium") delete flags["disable-kube-proxy"];
  }
  const isKept = (flag: string): boolean =>
    isSharedByServers(flag) && !OF_THE_CLUSTER.includes(flag) && !Object.hasOwn(OWNED_FLAGS, flag);
  const kept = Object.entries(flags).filter(([flag]) => isKept(flag));
  return Object.fromEntries(kept.map(([flag, values]) => [flag, flagValue(flag, values)]));
}

function disagreementsAmong(first: NodeReading, readings: NodeReading[]): string[] {
  const flags = new Set(readings.flatMap((reading) => Object.keys(reading.flags)));
  const shared = [...flags].filter((flag) => isSharedByServers(flag) || OF_THE_CLUSTER.includes(flag));
  return shared.flatMap((flag) => {
    const concerned = readings.filter(({ role }) => role === "server" || flag === "data-dir");
    const others = concerned.filter((other) => spell(flag, other.flags[flag]) !== spell(flag, first.flags[flag]));
    if (others.length === 0) return [];
    const outcome =
      flag === "disable"
        ? "the stack file disables on all what any of them does"
        : `a stack file has only one, and \`up\` refuses until the nodes agree`;
    return `${others.map(({ nodeName }) => nodeName).join(", ")}: ${flag} is not as on ${first.nodeName}; ${outcome}`;
  });
}

/** Our own nodes keep the keys that they were listed under. */
function nodeNamesOf(readings: NodeReading[]): string | undefined {
  const renamed = readings.flatMap(({ own }) => (own && own.claim.name !== own.claim.nodeName ? own.claim : []));
  if (renamed.length === 0) return undefined;
  return renamed.every(({ nodeName }) => nodeName.includes(".")) ? "fqdn" : "hostname";
}

/** `first` is the server whose word counts. `serverCount` takes in those that could not be read. */
export function clusterSettings(first: NodeReading, readings: NodeReading[], serverCount: number): ClusterSettings {
  const { registries, notes } = registriesOf(readings);
  const network = networkOf(first);
  const needsPlugins =
    network?.cni || readings.some(({ flags }) => flags.docker ?? flags["container-runtime-endpoint"]);
  const config = section({
    nodeNames: nodeNamesOf(readings),
    apiEndpoint: apiEndpointOf(readings),
    dataDir: first.dataDir === DEFAULT_DATA_DIRECTORY ? undefined : first.dataDir,
    datastore: datastoreOf(first, serverCount),
    secretsEncryption: unusual(first, "secrets-encryption") ? true : undefined,
    network,
    cniPlugins: needsPlugins && !first.own ? { enabled: false } : undefined,
    registries,
    artifacts: first.own?.hasAirgapImages ? { airgapImages: true } : undefined,
    removal: first.own?.keepData ? { keepData: true } : undefined,
  });
  const servers = readings.filter(({ role }) => role === "server");
  const ofOwn =
    "the nodes do not record hooks, addons, upgrade settings or where k3s was downloaded from; add those again";
  return {
    config: config ?? {},
    serverConfig: sharedFlags(first, servers),
    lost: disagreementsAmong(first, readings),
    notes: [...notes, ...(first.own ? [ofOwn] : [])],
  };
}
