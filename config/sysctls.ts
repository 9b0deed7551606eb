// Which sysctls a node gets.
import { familyOf } from "./addresses";
import type { ClusterConfig, NodeConfig } from "./cluster";
import { argumentOf } from "./flags";

export interface Sysctls {
  floors: Record<string, string>;
  exact: Record<string, string>;
}

export const CONNTRACK_MAX = "net.netfilter.nf_conntrack_max";

export const DISABLE_IPV6 = "net.ipv6.conf.all.disable_ipv6";

export const FLOORS: Record<string, string> = {
  "fs.aio-max-nr": "1048576",
  "fs.file-max": "2097152",
  "fs.inotify.max_user_instances": "8192",
  "fs.inotify.max_user_watches": "524288",
  "kernel.pid_max": "4194304",
  "net.core.netdev_max_backlog": "16384",
  "net.core.somaxconn": "32768",
  "net.ipv4.neigh.default.gc_thresh1": "8192",
  "net.ipv4.neigh.default.gc_thresh2": "32768",
  "net.ipv4.neigh.default.gc_thresh3": "65536",
  "net.ipv6.neigh.default.gc_thresh1": "8192",
  "net.ipv6.neigh.default.gc_thresh2": "32768",
  "net.ipv6.neigh.default.gc_thresh3": "65536",
  [CONNTRACK_MAX]: "1048576",
  "vm.max_map_count": "262144",
};

/** The kubelet sets these, or under `protect-kernel-defaults` refuses to start without them. */
export const KUBELET_SYSCTLS: Record<string, string> = {
  "kernel.keys.root_maxbytes": "25000000",
  "kernel.keys.root_maxkeys": "1000000",
  "kernel.panic": "10",
  "kernel.panic_on_oops": "1",
  "vm.overcommit_memory": "1",
  "vm.panic_on_oom": "0",
};

export const FORWARDING = { 4: "net.ipv4.ip_forward", 6: "net.ipv6.conf.all.forwarding" } as const;

const HOST_WIDE_NET =
  /^net\.(core\.(?!somaxconn$)|(netfilter\.)?nf_conntrack_(max|buckets|expect_max)$|ipv[46]\.neigh\.default\.|ipv4\.(tcp|udp)_mem$)/;
const OF_IPC_NAMESPACE = /^(kernel\.(shm|msg|sem)|fs\.mqueue\.)/;

/** Whether a container shares the key with its host. */
export function isHostWide(key: string): boolean {
  return key.startsWith("net.") ? HOST_WIDE_NET.test(key) : !OF_IPC_NAMESPACE.test(key);
}

/** The floors and exact values whose keys pass the test. */
export function onlyKeys({ floors, exact }: Sysctls, passes: (key: string) => boolean): Sysctls {
  const only = (map: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(map).filter(([key]) => passes(key)));
  return { floors: only(floors), exact: only(exact) };
}

export function sysctlsOf({ network }: ClusterConfig, { prep, flags }: NodeConfig): Sysctls {
  const protectsDefaults =
    flags["protect-kernel-defaults"] === true || argumentOf(flags["kubelet-arg"], "protect-kernel-defaults") === "true";
  const exact: Record<string, string> = {
    ...Object.fromEntries(network.podCidr.map((range) => [FORWARDING[familyOf(range)], "1"])),
    ...(protectsDefaults && KUBELET_SYSCTLS),
    ...(prep.disableIpv6 && { [DISABLE_IPV6]: "1" }),
    ...prep.sysctl,
  };
  const sizedByKubeProxy = ["conntrack-max-per-core", "conntrack-min"].some(
    (name) => Number(argumentOf(flags["kube-proxy-arg"], name)) > 0,
  );
  const floors = Object.entries({ ...FLOORS, ...(sizedByKubeProxy && { [CONNTRACK_MAX]: "0" }), ...prep.sysctlMin });
  return { floors: Object.fromEntries(floors.filter(([key, floor]) => floor !== "0" && !(key in exact))), exact };
}
