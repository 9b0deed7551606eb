import { ipAddress } from "../addresses";
import { choice, line, listOf, mapOf, option, optionalSection, section } from "../values";
import { domainName, lifecycle, switchable } from "./addon-options";

const addresses = listOf(ipAddress);
const nameservers = addresses.refine((list) => list.length <= 3, "takes three addresses at most, as resolv.conf does");
const someAddresses = addresses.refine((list) => list.length > 0, "needs an address");

const nodeLocal = section({
  address: option(ipAddress.default("169.254.25.10"), "refused", "The cache's link-local address on every node."),
  image: option(line.default("registry.k8s.io/dns/k8s-dns-node-cache:1.26.7"), "free", "The cache's image."),
  ...lifecycle,
});

const second = optionalSection({
  address: option(ipAddress.optional(), "restarts", "Its Service address. Unset, the one after the first CoreDNS's."),
  image: option(line.default("registry.k8s.io/coredns/coredns:v1.12.1"), "free", "Its image."),
  ...lifecycle,
});

export const dns = optionalSection({
  mode: option(
    choice(["coredns", "dual", "manual", "none"], { coredns_dual: "dual" }).default("coredns"),
    "restarts",
    "The DNS server for cluster names: k3s's `coredns`, that and a second one (`dual`), your `manual` servers, or `none`.",
  ),
  servers: option(nameservers.default([]), "restarts", "The servers of mode `manual`."),
  second: option(second, "free", "The second CoreDNS of mode `dual`."),
  nodeLocal: option(switchable(nodeLocal), "restarts", "NodeLocal DNSCache. `true` installs it with the defaults."),
  upstreams: option(
    nameservers.default([]),
    "restarts",
    "The DNS servers for all other names. Unset, the node's resolvers.",
  ),
  redirects: option(
    mapOf(domainName, someAddresses).default({}),
    "free",
    "Domains whose every name resolves to the given address, for pods.",
  ),
  zones: option(mapOf(domainName, someAddresses).default({}), "free", "Domains that have servers of their own."),
});
