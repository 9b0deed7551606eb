// The addresses that the cluster announces on the network: the API's, and those of Services.
import { isIP } from "node:net";
import { cidr, familyOf, ipAddress } from "../addresses";
import { spanOf } from "../spans";
import { bool, choice, integer, line, listOf, mapOf, matching, option, port, secret, section, text } from "../values";
import { abbreviated, addonName, chartSource, lifecycle, pinned } from "./addon-options";

const asn = integer(1, 4_294_967_295);
const link = matching(/^[\w.@:-]{1,15}$/, "a network interface");

const router = {
  address: option(ipAddress, "free", "The router's address."),
  asn: option(asn, "free", "The router's AS number."),
  password: option(secret.optional(), "free", "The BGP session's password. Set it as a secret."),
  multihop: option(bool.default(false), "free", "Whether the router is more than one hop away."),
};

const vipBgp = section({
  asn: option(asn, "free", "The servers' AS number."),
  peers: option(
    listOf(section(router)).refine((peers) => peers.length > 0, "needs a router"),
    "free",
    "The BGP routers.",
  ),
});

export const vip = abbreviated(
  "address",
  section({
    address: option(
      ipAddress,
      "restarts",
      "The virtual IP. For ARP, it must be a free address on the servers' network.",
    ),
    interface: option(
      link.optional(),
      "free",
      "The network interface for it. Unset, the default route's interface, or `lo` for BGP.",
    ),
    bgp: option(vipBgp.optional(), "free", "Announces the address with BGP instead of ARP."),
    version: pinned("v1.2.3"),
    image: option(line.optional(), "free", "An image to use instead of the upstream one."),
    ...lifecycle,
  }),
);

function isRange(range: string): boolean {
  const [first = "", last = "", ...more] = range.split("-");
  if (!isIP(first) || isIP(first) !== isIP(last) || more.length > 0) return cidr.safeParse(range).success;
  return spanOf(range).first <= spanOf(range).last;
}

const range = text
  .transform((given) => (isIP(given) ? `${given}/${familyOf(given) === 4 ? 32 : 128}` : given.replace(/\s/g, "")))
  .refine(isRange, "must be a range such as 192.0.2.240/28 or 192.0.2.200-192.0.2.220");

const pool = section({
  addresses: option(
    listOf(range).refine((ranges) => ranges.length > 0, "needs a range"),
    "free",
    "The pool's address ranges, as CIDRs or `first-last`.",
  ),
  announce: option(
    choice(["l2", "bgp"], { layer2: "l2", arp: "l2" }).default("l2"),
    "free",
    "How the pool is announced: `l2` or `bgp`.",
  ),
  interfaces: option(listOf(link).optional(), "free", "Announces an `l2` pool only on these interfaces."),
  autoAssign: option(
    bool.default(true),
    "free",
    "Assigns the pool's addresses to Services that do not request a pool.",
  ),
});

const peer = section({
  ...router,
  localAsn: option(asn, "free", "The cluster's AS number."),
  port: option(port.optional(), "free", "The router's port."),
});

export const metallb = section({
  pools: option(
    mapOf(addonName, abbreviated("addresses", pool)).default({}),
    "free",
    "Address pools by name. A range by itself is short for `addresses`.",
  ),
  peers: option(mapOf(addonName, peer).default({}), "free", "The routers for the `bgp` pools, by name."),
  version: pinned("0.16.1"),
  ...chartSource,
  ...lifecycle,
});
