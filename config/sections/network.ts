import { cidr, onePerFamily } from "../addresses";
import { choice, matching, option, optionalSection } from "../values";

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
});
