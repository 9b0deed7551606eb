import { cidr, onePerFamily } from "../addresses";
import { bool, choice, matching, option, optionalSection } from "../values";
import { chartSource, lifecycle, pinned, sources, switchable } from "./addon-options";
import { metallb, vip } from "./load-balancing";

const flannel = optionalSection({
  backend: option(
    choice(["vxlan", "host-gw", "wireguard-native"], { wireguard: "wireguard-native" }).optional(),
    "refused",
    "The backend: `vxlan`, `host-gw` or `wireguard-native`. The default is `vxlan`, or WireGuard with `encryption`.",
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
    "How pod traffic is encapsulated. All choices except the two VXLAN ones route with BGP.",
  ),
  version: pinned("v3.32.1"),
  files: option(
    sources.optional(),
    "free",
    "Files or URLs to use instead of the upstream manifest, or instead of the Calico operator's CRDs.",
  ),
  ...chartSource,
  ...lifecycle,
});

const cilium = optionalSection({
  kubeProxyReplacement: option(
    bool.default(false),
    "refused",
    "Makes Cilium handle Services, and disables kube-proxy.",
  ),
  hubble: option(bool.default(false), "free", "Installs Hubble, with its relay and web interface."),
  version: pinned("1.20.0"),
  ...chartSource,
  ...lifecycle,
});

export const network = optionalSection({
  podCidr: option(
    onePerFamily(cidr).default(["10.42.0.0/16"]),
    "refused",
    "The address range for pods, one for each IP family.",
  ),
  serviceCidr: option(
    onePerFamily(cidr).default(["10.43.0.0/16"]),
    "refused",
    "The address range for Services, with the same IP families and order as `podCidr`.",
  ),
  domain: option(
    matching(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, "a domain name").default("cluster.local"),
    "refused",
    "The cluster's DNS domain.",
  ),
  cni: option(
    choice(["flannel", "calico", "cilium", "none"]).default("flannel"),
    "refused",
    "The CNI that provides the pod network.",
  ),
  encryption: option(
    bool.default(false),
    "restarts",
    "Encrypts traffic between nodes with WireGuard. With flannel, you cannot change it later.",
  ),
  flannel: option(flannel, "refused", "The settings for `cni: flannel`."),
  calico: option(calico, "free", "The settings for `cni: calico`."),
  cilium: option(cilium, "free", "The settings for `cni: cilium`."),
  vip: option(
    vip.optional(),
    "restarts",
    "A virtual IP for the API, which kube-vip keeps on a running server. An address by itself is short for `address`.",
  ),
  metallb: option(switchable(metallb), "restarts", "Installs MetalLB, which replaces k3s's servicelb."),
});
