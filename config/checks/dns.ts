import { familyOf } from "../addresses";
import type { ClusterConfig } from "../cluster";
import { argumentOf } from "../flags";
import type { Path, Problem } from "../problems";
import { clusterResolvers, coreDnsAddress, runsCoreDns, secondCoreDnsAddress } from "../resolvers";
import { addressAt, intersect } from "../spans";
import { when } from "../problems";

const LOCAL_ONLY = ["127.0.0.0/8", "0.0.0.0", "::/127"];
const FOR_THE_CACHE = ["169.254.0.0/16", "fd00::/8"];

const within = (address: string, ranges: string[]): boolean => ranges.some((range) => intersect(address, range));

function checkMode(cluster: ClusterConfig): Problem[] {
  const { mode, servers, nodeLocal, second } = cluster.dns;
  const { serviceCidr } = cluster.network;
  const address = secondCoreDnsAddress(cluster);
  const isTaken = within(address, [coreDnsAddress(cluster), ...serviceCidr.map((range) => addressAt(range, 1))]);
  const disabled = [cluster.serverConfig.disable ?? []].flat();
  return [
    ...when(mode === "manual" && servers.length === 0, ["dns", "servers"], "is required with mode manual"),
    ...when(
      mode !== "manual" && servers.length > 0,
      ["dns", "servers"],
      "is only for mode manual; did you mean upstreams?",
    ),
    ...when(
      mode === "none" && nodeLocal,
      ["dns", "nodeLocal"],
      "has nothing to forward cluster names to with k3s:dns.mode: none; remove it, or change the mode",
    ),
    ...when(mode !== "dual" && second.address, ["dns", "second"], "is only for mode dual"),
    ...when(
      mode === "dual" && (isTaken || !within(address, serviceCidr.slice(0, 1))),
      ["dns", "second", "address"],
      `must be a free address in ${serviceCidr[0]}`,
    ),
    ...when(
      disabled.includes("coredns") && runsCoreDns(cluster) && (mode === "dual" || hasDomains(cluster)),
      ["serverConfig", "disable"],
      "disables CoreDNS, which k3s:dns needs; to run your own DNS server, set k3s:dns.mode: manual",
    ),
  ];
}

function checkCache({ dns: { nodeLocal }, network }: ClusterConfig): Problem[] {
  if (!nodeLocal) return [];
  const { address } = nodeLocal;
  const path = ["dns", "nodeLocal", "address"];
  return [
    ...when(!within(address, FOR_THE_CACHE), path, `must be in ${FOR_THE_CACHE.join(" or ")}`),
    ...when(
      within(address, [...network.podCidr, ...network.serviceCidr]),
      path,
      "must be outside the pod and service ranges",
    ),
    ...when(
      !network.podCidr.map(familyOf).includes(familyOf(address)),
      path,
      `pods have no IPv${familyOf(address)}; choose an address such as fd00::a`,
    ),
  ];
}

function checkForwarding(cluster: ClusterConfig): Problem[] {
  const { upstreams, servers, zones, nodeLocal } = cluster.dns;
  const cache = nodeLocal ? [nodeLocal.address] : [];
  const own = [...cache, ...(runsCoreDns(cluster) ? clusterResolvers(cluster) : [])];
  const check = (path: Path, addresses: string[], looping: string[]): Problem[] =>
    addresses.flatMap((address) => [
      ...when(
        within(address, LOCAL_ONLY),
        path,
        `${address} is a loopback address, which in a pod is the pod itself; use the address of the real DNS server`,
      ),
      ...when(
        within(address, looping),
        path,
        `${address} is the cluster's own DNS server, so queries would loop; use a server outside the cluster`,
      ),
    ]);
  return [
    ...check(["dns", "upstreams"], upstreams, own),
    ...check(["dns", "servers"], servers, cache),
    ...Object.entries(zones).flatMap(([domain, addresses]) => check(["dns", "zones", domain], addresses, own)),
  ];
}

const hasDomains = ({ dns }: ClusterConfig): boolean => Object.keys({ ...dns.redirects, ...dns.zones }).length > 0;

function checkDomains(cluster: ClusterConfig): Problem[] {
  const { dns, network } = cluster;
  const isUnder = (name: string, parent: string): boolean => `.${name}`.endsWith(`.${parent}`);
  return (["redirects", "zones"] as const).flatMap((key) =>
    Object.keys(dns[key]).flatMap((domain) => {
      const path = ["dns", key, domain];
      const hides =
        isUnder(domain, network.domain) ||
        [network.domain, "in-addr.arpa", "ip6.arpa"].some((own) => isUnder(own, domain));
      return [
        ...when(
          !runsCoreDns(cluster) && !dns.nodeLocal,
          path,
          `has no effect with k3s:dns.mode: ${dns.mode} unless k3s:dns.nodeLocal is on`,
        ),
        ...when(hides, path, "overlaps the cluster's own DNS names; choose another domain"),
        ...when(
          key === "zones" && Object.hasOwn(dns.redirects, domain),
          path,
          "is also in k3s:dns.redirects; keep one",
        ),
      ];
    }),
  );
}

function checkFlags({ dns, nodes }: ClusterConfig): Problem[] {
  const setsNameserver = nodes.find(({ flags }) => argumentOf(flags["kubelet-arg"], "cluster-dns") !== undefined);
  const setsFile = nodes.find(({ flags }) => flags["resolv-conf"] ?? argumentOf(flags["kubelet-arg"], "resolv-conf"));
  return [
    ...when(
      setsNameserver && (dns.nodeLocal || dns.mode !== "coredns"),
      ["dns"],
      `sets the kubelets' cluster-dns, and so does the kubelet-arg of ${setsNameserver?.name}; keep one`,
    ),
    ...when(
      setsFile && dns.upstreams.length > 0,
      ["dns", "upstreams"],
      `sets resolv-conf, and so do the flags of ${setsFile?.name}; keep one`,
    ),
  ];
}

export function checkDns(cluster: ClusterConfig): Problem[] {
  return [checkMode, checkCache, checkForwarding, checkDomains, checkFlags].flatMap((check) => check(cluster));
}
