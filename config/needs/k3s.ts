import type { ClusterConfig } from "../cluster";
import { apiPortOf } from "../cluster";
import type { Flags, FlagValue } from "../flags";
import type { Mount } from "../sections/mounts";
import { FORMATTERS, sortOf } from "../sections/mounts";
import { parseDestination } from "../sections/ssh";
import { CONNTRACK_MAX, sysctlsOf } from "../sysctls";
import type { Later } from "../values";
import type { NeedsOf } from "./needs";

/** Leaves out the flags that have no value. */
export function definedFlags(flags: Record<string, FlagValue | undefined>): Flags {
  return Object.fromEntries(Object.entries(flags).filter((flag): flag is [string, FlagValue] => flag[1] !== undefined));
}

function hostOf(endpoint: Later<string>): Later<string> {
  const strip = (value: string): string => parseDestination(value)?.host ?? value;
  return typeof endpoint === "string" ? strip(endpoint) : endpoint.apply(strip);
}

function serverFlags({ network, datastore, backup, apiEndpoint }: ClusterConfig): Flags {
  return definedFlags({
    "cluster-cidr": network.podCidr.join(","),
    "service-cidr": network.serviceCidr.join(","),
    "cluster-domain": network.domain,
    "tls-san": apiEndpoint && [hostOf(apiEndpoint)],
    "datastore-endpoint": datastore.endpoint,
    "etcd-snapshot-schedule-cron": backup.schedule,
    "etcd-snapshot-retention": backup.retention,
    "etcd-snapshot-compress": backup.compress,
    "etcd-snapshot-dir": backup.directory,
    "etcd-s3": backup.s3 && true,
    "etcd-s3-bucket": backup.s3?.bucket,
    "etcd-s3-endpoint": backup.s3?.endpoint,
    "etcd-s3-region": backup.s3?.region,
    "etcd-s3-folder": backup.s3?.folder,
    "etcd-s3-access-key": backup.s3?.accessKey,
    "etcd-s3-secret-key": backup.s3?.secretKey,
    "etcd-s3-retention": backup.s3 && backup.retention,
  });
}

/** What k3s needs whatever else is switched on. */
export const k3sNeeds: NeedsOf = (cluster, node) => {
  const isServer = node.role === "server";
  const ports = [
    "10250",
    ...(isServer || cluster.serverConfig["embedded-registry"] ? [String(apiPortOf(cluster))] : []),
    ...(isServer && cluster.datastore.type === "etcd" ? ["2379-2380"] : []),
    ...(cluster.serverConfig["embedded-registry"] ? ["5001"] : []),
  ];
  return {
    flags: definedFlags({
      "data-dir": cluster.dataDir,
      "flannel-iface": cluster.network.cni === "flannel" ? node.interface : undefined,
      ...(isServer && serverFlags(cluster)),
    }),
    modules: ["overlay", "br_netfilter", "nf_conntrack"],
    ports: ports.map((port) => ({ port, protocol: "tcp" })),
    links: ["kube-ipvs0"],
    ruleMarks: ["KUBE-", "CNI-"],
  };
};

/** k3s overwrites these keys at every start, unless kube-proxy's setting for them is zero. */
const LEAVE_ALONE = {
  [CONNTRACK_MAX]: "conntrack-max-per-core=0",
  "net.netfilter.nf_conntrack_tcp_timeout_established": "conntrack-tcp-timeout-established=0s",
  "net.netfilter.nf_conntrack_tcp_timeout_close_wait": "conntrack-tcp-timeout-close-wait=0s",
};

function packagesFor(mount: Mount): string[] {
  if (sortOf(mount) === "nfs") return ["nfs-common"];
  const formatter = mount.format && FORMATTERS[mount.type ?? ""];
  return formatter ? [formatter] : [];
}

export const prepNeeds: NeedsOf = (cluster, node) => {
  const { floors, exact } = sysctlsOf(cluster, node);
  const settings = Object.entries(LEAVE_ALONE).flatMap(([key, setting]) =>
    key in floors || key in exact ? setting : [],
  );
  return {
    flags: settings.length > 0 ? { "kube-proxy-arg": settings } : undefined,
    modules: node.prep.modules,
    packages: node.prep.mounts.flatMap(packagesFor),
  };
};
