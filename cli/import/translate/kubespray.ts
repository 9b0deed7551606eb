// kubespray installs another Kubernetes, so only the machines, their sysctls and the DNS settings carry over.
import { isMap } from "../../../config/values";
import type { Source } from "./source";

/** Takes kubespray's list of `{ name, value }`, or a map. */
function translateSysctls(source: Source, variable: string, key: string): void {
  const given = source.get(variable);
  const entries = isMap(given)
    ? Object.entries(given).map(([name, value]) => ({ name, value }))
    : source.list(variable);
  for (const entry of entries) {
    if (!isMap(entry) || typeof entry.name !== "string")
      source.note(variable, "has an entry without a name and a value");
    else source.setOwn(["prep", key, entry.name], `${variable} ${entry.name}`, entry.value ?? "");
  }
}

function translateZones(source: Source, variable: string): void {
  for (const entry of source.list(variable)) {
    const { zones = [], nameservers = [], ...others } = isMap(entry) ? entry : { "(an entry)": entry };
    for (const zone of [zones].flat())
      source.set(["dns", "zones", String(zone).replace(/:53$/, "")], variable, nameservers);
    for (const key of Object.keys(others)) source.note(`${variable} ${key}`, "has no equivalent");
  }
}

function translateDns(source: Source): void {
  source.set("network.domain", source.has("dns_domain") ? "dns_domain" : "cluster_name");
  source.set("dns.mode", "dns_mode");
  source.set("dns.upstreams", "upstream_dns_servers");
  const servers = source.get("dns_mode") === "manual" ? source.get("manual_dns_server") : undefined;
  if (typeof servers === "string") source.set("dns.servers", "manual_dns_server", servers.split(/\s*,\s*/));
  if (source.isOn("enable_nodelocaldns")) {
    source.set("dns.nodeLocal", "enable_nodelocaldns", { address: source.get("nodelocaldns_ip") });
  }
  translateZones(source, "coredns_external_zones");
  translateZones(source, "nodelocaldns_external_zones");
}

export function translateKubespray(source: Source, isWorker: boolean): void {
  source.nodeName = source.host.name;
  source.setOwn("address", "ip");
  for (const [label, value] of Object.entries(source.map("node_labels"))) {
    source.setOwn(["labels", label], `node_labels ${label}`, value ?? "");
  }
  const taints = [
    ...source.list("node_taints"),
    ...(isWorker ? [] : ["node-role.kubernetes.io/control-plane:NoSchedule"]),
  ];
  if (taints.length > 0) source.setOwn("taints", "node_taints", taints);
  translateSysctls(source, "additional_sysctl", "sysctl");
  translateSysctls(source, "additional_sysctl_min", "sysctlMin");
  translateDns(source);
}
