import type { ClusterConfig } from "../../config/cluster";
import type { Addon, AddonsOf } from "./addon";
import { nodeLocalDns } from "./dns/node-local";
import { customZones, resolvers } from "./dns/resolvers";
import { secondCoreDns } from "./dns/second-coredns";
import { calico } from "./network/calico";
import { cilium } from "./network/cilium";
import { flannel } from "./network/flannel";
import { kubeVip } from "./network/kube-vip";
import { metallb } from "./network/metallb";
import { olm } from "./olm";
import { packaged } from "./packaged";
import { usersAddons } from "./users-addons";

const BUILT_IN: AddonsOf[] = [
  flannel,
  calico,
  cilium,
  kubeVip,
  resolvers,
  customZones,
  secondCoreDns,
  nodeLocalDns,
  packaged,
  metallb,
  olm,
];

/** The addons that a config switches on. */
export function addonsOf(cluster: ClusterConfig): Addon[] {
  const builtIn = BUILT_IN.flatMap((of) => of(cluster));
  return [...builtIn, ...usersAddons(cluster, builtIn)];
}
