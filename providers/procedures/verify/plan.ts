// What there is to verify, worked out from what the nodes were installed with. `up` and the command both start here.
import * as z from "zod";
import { argumentOf } from "../../../config/flags";
import type { FlagValues } from "../../host/k3s/host-flags";
import { installInputs } from "../../host/k3s/settings";
import type { KubeNode } from "../../kubernetes/objects";

export const verifiedCluster = z.object({
  nodes: z.array(installInputs.pick({ node: true, role: true, datastore: true, config: true })),
  /** The URL in the kubeconfig. */
  apiEndpoint: z.string().optional(),
  vip: z.string().optional(),
  upstreams: z.array(z.string()),
  /** The listed addons' objects and releases, as `Kind/namespace/name`. */
  addons: z.array(z.string()),
  image: z.string().optional(),
  /** An outside name that must resolve. */
  lookup: z.string().optional(),
});

export type VerifiedCluster = z.output<typeof verifiedCluster>;
export type ListedNode = VerifiedCluster["nodes"][number];

/** The names that k3s's `disable` takes, and the workload in kube-system that each stands for. */
export const PACKAGED = {
  coredns: "coredns",
  traefik: "traefik",
  "metrics-server": "metrics-server",
  "local-storage": "local-path-provisioner",
} as const;

export type Packaged = keyof typeof PACKAGED;

export interface Plan extends VerifiedCluster {
  etcd: boolean;
  apiPort: number;
  domain: string;
  /** Those that are switched on. */
  packaged: Packaged[];
  clusterDns: boolean;
  upstreamDns: boolean;
  kubeProxy: boolean;
  /** What k3s puts before the names of its own images. */
  registry: string;
}

const listIn = (value: FlagValues[string] | undefined): string[] =>
  [value ?? []].flat().flatMap((item) => String(item).split(","));

export const isOn = (value: FlagValues[string] | undefined): boolean => String(value) === "true";

export function planChecks(cluster: VerifiedCluster): Plan {
  const nodes = cluster.nodes.filter(({ node }) => !node.paused);
  const server = [...nodes, ...cluster.nodes].find(({ role }) => role === "server");
  const flags = server?.config ?? {};
  // Traefik is a chart, which only the Helm controller installs.
  const disabled = [...listIn(flags.disable), ...(isOn(flags["disable-helm-controller"]) ? ["traefik"] : [])];
  const packaged = (Object.keys(PACKAGED) as Packaged[]).filter((name) => !disabled.includes(name));
  const resolvers = argumentOf(flags["kubelet-arg"], "cluster-dns");
  return {
    ...cluster,
    nodes,
    etcd: server?.datastore === "etcd",
    apiPort: Number(flags["https-listen-port"] ?? 6443),
    domain: String(flags["cluster-domain"] ?? "cluster.local"),
    packaged,
    clusterDns: resolvers === undefined ? packaged.includes("coredns") : resolvers !== "",
    upstreamDns: cluster.upstreams.length > 0 || "resolv-conf" in flags || cluster.lookup !== undefined,
    kubeProxy: !isOn(flags["disable-kube-proxy"]),
    registry: flags["system-default-registry"] ? `${String(flags["system-default-registry"])}/` : "",
  };
}

const ALL_PAIRS_UP_TO = 6;

/** Whom a node is tried against: all others, or in a large cluster the next two and the one across from it. */
export function peersOf<T>(all: T[], own: T): T[] {
  if (all.length <= ALL_PAIRS_UP_TO) return all.filter((other) => other !== own);
  return [1, 2, Math.floor(all.length / 2)].map((step) => all[(all.indexOf(own) + step) % all.length] as T);
}

const K3S_BUSYBOX = "rancher/mirrored-library-busybox";

/** The tag of k3s's busybox differs between releases, so the one that most nodes have is taken. */
export function probeImage({ image, registry }: Pick<Plan, "image" | "registry">, nodes: KubeNode[]): string {
  if (image) return image;
  const present = nodes.flatMap(({ status }) => status.images?.flatMap(({ names }) => names ?? []) ?? []);
  const commonest = (pattern: RegExp): string | undefined => {
    const copies = Map.groupBy(
      present.filter((name) => pattern.test(name)),
      (name) => name,
    );
    return [...copies.values()].sort((a, b) => b.length - a.length)[0]?.[0];
  };
  return (
    commonest(new RegExp(`${K3S_BUSYBOX}:`)) ??
    commonest(/\/library\/busybox:1\.(3[5-9]|[4-9]\d)(\.\d+)?$/) ??
    `${registry}${K3S_BUSYBOX}:1.37.0`
  );
}
