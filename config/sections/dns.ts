import { ipAddress } from "../addresses";
import { choice, line, listOf, mapOf, option, optionalSection, section } from "../values";
import { domainName, lifecycle, switchable } from "./addon-options";

const addresses = listOf(ipAddress);
const nameservers = addresses.refine(
  (list) => list.length <= 3,
  "accepts at most three addresses, which is the limit of resolv.conf",
);
const someAddresses = addresses.refine((list) => list.length > 0, "needs an address");

const nodeLocal = section({
  address: option(ipAddress.default("169.254.25.10"), "refused", "The cache's link-local address on every node."),
  image: option(line.default("registry.k8s.io/dns/k8s-dns-node-cache:1.26.7"), "free", "The cache's image."),
  ...lifecycle,
});

const second = optionalSection({
  address: option(
    ipAddress.optional(),
    "restarts",
    "The second CoreDNS's Service address. The default is the address after the first CoreDNS's.",
  ),
  image: option(line.default("registry.k8s.io/coredns/coredns:v1.12.1"), "free", "The second CoreDNS's image."),
  ...lifecycle,
});

export const dns = optionalSection({
  mode: option(
    choice(["coredns", "dual", "manual", "none"], { coredns_dual: "dual" }).default("coredns"),
    "restarts",
    "The DNS server for cluster names: k3s's `coredns`, that and a second one (`dual`), your `manual` servers, or `none`.",
  ),
  servers: option(nameservers.default([]), "restarts", "The DNS servers for mode `manual`."),
  second: option(second, "free", "The settings of the second CoreDNS in mode `dual`."),
  nodeLocal: option(switchable(nodeLocal), "restarts", "NodeLocal DNSCache. `true` installs it with the defaults."),
  upstreams: option(
    nameservers.default([]),
    "restarts",
    "The DNS servers for all other names. Unset, the node's resolvers.",
  ),
  redirects: option(
    mapOf(domainName, someAddresses).default({}),
    "free",
    "Domains that pods resolve to a fixed address, including all their subdomains.",
  ),
  zones: option(
    mapOf(domainName, someAddresses).default({}),
    "free",
    "Domains that are forwarded to their own DNS servers.",
  ),
});
