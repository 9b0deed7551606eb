import { isIP } from "node:net";
import { familyOf } from "../addresses";
import type { ClusterConfig } from "../cluster";
import type { Path, Problem } from "../problems";
import { intersect } from "../spans";
import { when } from "../problems";

interface Taken {
  range: string;
  by: string;
}

function takenIn({ network, nodes }: ClusterConfig): Taken[] {
  return [
    ...network.podCidr.map((range) => ({ range, by: "k3s:network.podCidr" })),
    ...network.serviceCidr.map((range) => ({ range, by: "k3s:network.serviceCidr" })),
    ...nodes.flatMap(({ name, address = [], ssh: { host } }) =>
      [...new Set([...address, ...(typeof host === "string" && isIP(host) ? [host] : [])])].map((range) => ({
        range,
        by: `the node ${name}`,
      })),
    ),
  ];
}

function checkRanges(cluster: ClusterConfig): Problem[] {
  const { vip, metallb, podCidr } = cluster.network;
  const taken = takenIn(cluster);
  const claim = (path: Path, range: string, by: string): Problem[] => {
    const clashes = taken.filter((other) => intersect(range, other.range));
    taken.push({ range, by });
    return [
      ...clashes.map((other) => ({ path, message: `${range} overlaps ${other.by} (${other.range})` })),
      ...when(
        !podCidr.map(familyOf).includes(familyOf(range)),
        path,
        `${range} is IPv${familyOf(range)}, which the cluster does not use`,
      ),
    ];
  };
  return [
    ...(vip ? claim(["network", "vip"], vip.address, "the VIP") : []),
    ...Object.entries(metallb?.pools ?? {}).flatMap(([name, { addresses }]) =>
      addresses.flatMap((range) => claim(["network", "metallb", "pools", name], range, `the pool ${name}`)),
    ),
  ];
}

function checkMetallb({ network: { metallb, vip }, addons }: ClusterConfig): Problem[] {
  if (!metallb) return [];
  const path = ["network", "metallb"];
  const peers = Object.entries(metallb.peers);
  const hasFrr = "frrk8s" in metallb.values || "speaker" in metallb.values;
  return [
    ...when(addons.servicelb, ["addons", "servicelb"], "cannot be on together with MetalLB; remove it"),
    ...Object.entries(metallb.pools).flatMap(([name, { announce, interfaces, addresses }]) =>
      announce === "l2"
        ? []
        : [
            ...when(
              peers.length === 0,
              [...path, "pools", name],
              "is announced by BGP, which needs k3s:network.metallb.peers",
            ),
            ...when(interfaces, [...path, "pools", name, "interfaces"], "is only for announce: l2"),
            ...when(
              !hasFrr && addresses.map(familyOf).includes(6),
              [...path, "pools", name],
              "IPv6 over BGP needs FRR; set values.frrk8s.enabled",
            ),
          ],
    ),
    ...peers.flatMap(([name, { address }]) =>
      when(
        vip?.bgp?.peers.some((peer) => intersect(peer.address, address)),
        [...path, "peers", name],
        "is also the VIP's BGP router, which accepts only one session from each node; announce the VIP by ARP",
      ),
    ),
  ];
}

function checkVipBgp({ network: { vip, podCidr } }: ClusterConfig): Problem[] {
  const path = ["network", "vip", "bgp"];
  if (!vip?.bgp) return [];
  return [
    ...when(familyOf(podCidr[0] as string) === 6, path, "needs IPv4 as the nodes' first family, for the router id"),
    ...vip.bgp.peers.flatMap(({ password }, index) =>
      when(
        typeof password === "string" && /[:,]/.test(password),
        [...path, "peers", index, "password"],
        "must not contain a colon or a comma, which kube-vip cannot read",
      ),
    ),
  ];
}

export function checkLoadBalancing(cluster: ClusterConfig): Problem[] {
  return [...checkRanges(cluster), ...checkMetallb(cluster), ...checkVipBgp(cluster)];
}
