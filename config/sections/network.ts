import { cidr, onePerFamily } from "../addresses";
import { bool, choice, matching, option, optionalSection } from "../values";
import { chartSource, lifecycle, pinned, sources, switchable } from "./addon-options";
import { metallb, vip } from "./load-balancing";

const flannel = optionalSection({
  backend: option(
    choice(["vxlan", "host-gw", "wireguard-native"], { wireguard: "wireguard-native" }).optional(),
    "refused",
    "`vxlan`, `host-gw` or `wireguard-native`. Unset, `vxlan`, or WireGuard with `encryption`.",
  ),
});

const calico = optionalSection({
  install: option(
    choice(["operator", "manifest"]).default("operator"),
    "free",
    "By Calico's `operator` or its plain `manifest`. Changing to `operator` migrates in place; it cannot be changed back.",
  ),
  encapsulation: option(
    choice(["vxlan", "vxlan-cross-subnet", "ipip", "ipip-cross-subnet", "none"]).default("vxlan"),
    "restarts",
    "`vxlan`, `ipip`, either with `-cross-subnet`, or `none`. All but VXLAN route by BGP.",
  ),
  version: pinned("v3.32.1"),
  files: option(sources.optional(), "free", "Files or URLs in place of the upstream manifest, or the operator's CRDs."),
  ...chartSource,
  ...lifecycle,
});

const cilium = optionalSection({
  kubeProxyReplacement: option(bool.default(false), "refused", "Cilium serves Services, and kube-proxy is off."),
  hubble: option(bool.default(false), "free", "Hubble, with its relay and web interface."),
  version: pinned("1.20.0"),
  ...chartSource,
  ...lifecycle,
});

export const network = optionalSection({
  podCidr: option(
    onePerFamily(cidr).default(["10.42.0.0/16"]),
    "refused",
    "Pod addresses, one range for each IP family.",
  ),
  serviceCidr: option(
    onePerFamily(cidr).default(["10.43.0.0/16"]),
    "refused",
    "Service addresses, in the same families and order as `podCidr`.",
  ),
  domain: option(
    matching(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, "a domain name").default("cluster.local"),
    "refused",
    "The cluster's DNS domain.",
  ),
  cni: option(choice(["flannel", "calico", "cilium", "none"]).default("flannel"), "refused", "The pod network."),
  encryption: option(bool.default(false), "restarts", "WireGuard between nodes. With flannel it cannot change later."),
  flannel: option(flannel, "refused", "Settings of `cni: flannel`."),
  calico: option(calico, "free", "Settings of `cni: calico`."),
  cilium: option(cilium, "free", "Settings of `cni: cilium`."),
  vip: option(
    vip.optional(),
    "restarts",
    "A virtual IP for the API, which kube-vip keeps on a running server. An address by itself is short for `address`.",
  ),
  metallb: option(switchable(metallb), "restarts", "MetalLB, in place of k3s's servicelb."),
});
