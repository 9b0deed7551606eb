import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import { canonicalHost, overlap } from "../addresses";
import type { ClusterConfig } from "../cluster";
import { derive } from "../values";
import { parseDestination } from "../sections/ssh";
import type { Later } from "../values";
import type { NeedsOf } from "./needs";

/** Whole ranges rather than each node's address, so that adding a node does not restart the others. */
const LOCAL = ["localhost", "127.0.0.0/8", "::1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];

function covers(exception: string, host: string): boolean {
  if (isIP(host)) return ipaddr.isValidCIDR(exception) && overlap(exception, host);
  return host.endsWith(exception.replace(/^\*?\.?/, "."));
}

function computeNoProxy({ network, proxy, nodes, apiEndpoint }: ClusterConfig): Later<string> {
  const general = [
    ...LOCAL,
    ...network.podCidr,
    ...network.serviceCidr,
    ".svc",
    `.${network.domain}`,
    ...proxy.noProxy,
  ];
  const destinations = [
    ...nodes.flatMap((node) => node.address ?? node.ssh.host),
    ...(apiEndpoint ? [apiEndpoint] : []),
  ];
  return derive(destinations, (known) => {
    const hosts = known.map((destination) => canonicalHost(parseDestination(destination)?.host ?? destination));
    const others = hosts.filter((host) => !general.some((exception) => covers(exception, host)));
    return [...new Set([...general, ...others.sort()])].join(",");
  });
}

/** It names every node and is the same for all, so it is worked out once. */
const noProxyOf = new WeakMap<ClusterConfig, Later<string>>();

export const proxyNeeds: NeedsOf = (cluster) => {
  const { http, https = http, containerdOnly } = cluster.proxy;
  if (!https) return {};
  const noProxy = noProxyOf.get(cluster) ?? computeNoProxy(cluster);
  noProxyOf.set(cluster, noProxy);
  const variables = { ...(http && { HTTP_PROXY: http }), HTTPS_PROXY: https, NO_PROXY: noProxy };
  const prefix = containerdOnly ? "CONTAINERD_" : "";
  return { env: Object.fromEntries(Object.entries(variables).map(([name, value]) => [prefix + name, value])) };
};
