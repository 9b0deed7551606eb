import { CONNTRACK_MAX, sysctlsOf } from "../sysctls";
import type { NeedsOf } from "./needs";

/** k3s overwrites these keys at every start, unless kube-proxy's setting for them is zero. */
const LEAVE_ALONE = {
  [CONNTRACK_MAX]: "conntrack-max-per-core=0",
  "net.netfilter.nf_conntrack_tcp_timeout_established": "conntrack-tcp-timeout-established=0s",
  "net.netfilter.nf_conntrack_tcp_timeout_close_wait": "conntrack-tcp-timeout-close-wait=0s",
};

export const prepNeeds: NeedsOf = (cluster, node) => {
  const { floors, exact } = sysctlsOf(cluster, node);
  const settings = Object.entries(LEAVE_ALONE).flatMap(([key, setting]) =>
    key in floors || key in exact ? setting : [],
  );
  return { flags: settings.length > 0 ? { "kube-proxy-arg": settings } : undefined, modules: node.prep.modules };
};
