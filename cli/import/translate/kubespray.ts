// kubespray installs another Kubernetes. Its machines, network and DNS carry over, with its own defaults.
import { bool, isMap } from "../../../config/values";
import { OFF } from "./common";
import { translateKubesprayNetwork } from "./kubespray-network";
import type { Source } from "./source";

/** Takes kubespray's list of `{ name, value }`, or a map. */
function translateSysctls(source: Source, variable: string, key: string): void {
  const given = source.get(variable);
  const entries = isMap(given)
    ? Object.entries(given).map(([name, value]) => ({ name, value }))
    : source.list(variable);
  for (const entry of entries) {
    if (!isMap(entry) || typeof entry.name !== "string")
      source.lose(variable, "has an entry without a name and a value");
    else source.setOwn(["prep", key, entry.name], `${variable} ${entry.name}`, entry.value ?? "");
  }
}

function translateZones(source: Source, variable: string): void {
  for (const entry of source.list(variable)) {
    const { zones = [], nameservers = [], ...others } = isMap(entry) ? entry : { "(an entry)": entry };
    for (const zone of [zones].flat())
      source.set(["dns", "zones", String(zone).replace(/:53$/, "")], variable, nameservers);
    for (const key of Object.keys(others)) source.lose(`${variable} ${key}`, "has no equivalent");
  }
}

function translateDns(source: Source): void {
  source.set("network.domain", source.has("dns_domain") ? "dns_domain" : "cluster_name");
  source.set("dns.mode", "dns_mode");
  source.set("dns.upstreams", "upstream_dns_servers");
  const servers = source.get("dns_mode") === "manual" ? source.get("manual_dns_server") : undefined;
  if (typeof servers === "string") source.set("dns.servers", "manual_dns_server", servers.split(/\s*,\s*/));
  if (source.isOn("enable_nodelocaldns", true)) {
    source.set("dns.nodeLocal", "enable_nodelocaldns", { address: source.get("nodelocaldns_ip") });
  }
  translateZones(source, "coredns_external_zones");
  translateZones(source, "nodelocaldns_external_zones");
}

function translateComponents(source: Source): void {
  for (const [key, variable] of Object.entries({ http: "http_proxy", https: "https_proxy" }))
    source.set(["proxy", key], variable);
  source.set("proxy.noProxy", source.firstOf("no_proxy", "additional_no_proxy"));
  if (source.isOn("kube_encrypt_secret_data")) source.set("secretsEncryption", "kube_encrypt_secret_data", true);
  if (source.get("container_manager") !== "containerd") source.setOwn("runtime", "container_manager");
  if (source.isOn("kubernetes_audit")) source.set("audit", "kubernetes_audit", true);
  const maxPods = source.known("kubelet_max_pods");
  if (maxPods) source.setOwn("config.kubelet-arg", "kubelet_max_pods", [`max-pods=${Number(maxPods)}`]);
  if (source.role === "agent") return;
  source.setOwn("config.service-node-port-range", "kube_apiserver_node_port_range");
  source.setOwn("config.tls-san", "supplementary_addresses_in_ssl_keys");
  if (Number(source.get("kube_apiserver_port")) !== 6443)
    source.setOwn("config.https-listen-port", "kube_apiserver_port");
}

/** How kubeadm, etcd and the runtime are installed and where they keep their files. k3s has its own way. */
const INSTALLATION = new RegExp(
  [
    "_(dir|directory|version|checksums?|image_repo|image_tag|download_url|health(check)?_port)$",
    "^(etcd|docker|kubeadm(?!_patches$)|download|retry|dynamic_kubelet|kubeconfig|kubectl|skydns|auto_renew|ntp|helm|krew|rh_subscription)_",
    "^kube_(owner|cert_group|log_level|apiserver_ip|apiserver_port|apiserver_node_port_range|api_pwd|users|proxy_(mode|strict_arp|nodeport_addresses))$",
    "^(resolvconf_mode|event_ttl_duration|unsafe_show_logs|k8s_image_pull_policy|kube_api_anonymous_auth|supplementary_addresses_in_ssl_keys)$",
    "^(loadbalancer_apiserver_(port|type|localhost)|nodelocaldns_secondary_skew_seconds|coredns_k8s_external_zone|macvlan_interface|enable_nat_default_gateway)$",
  ].join("|"),
);

/** The sample lists every feature, nearly all of them switched off and followed by their settings. */
function classifyLeftovers(source: Source): void {
  const names = [...source.variables.keys()];
  const isOff = (name: string): boolean => {
    const given = source.variables.get(name)?.value;
    const value = isMap(given) && "enabled" in given ? given.enabled : given;
    return (
      value === null ||
      value === "" ||
      bool.safeParse(value).data === false ||
      /^(\[\]|\{\})$/.test(JSON.stringify(value))
    );
  };
  const off = names.filter((name) => /^\w+$/.test(name) && isOff(name));
  const features = off.filter((name) => name.endsWith("_enabled")).map((name) => name.replace(/enabled$/, ""));
  source.expectUsual({ ndots: 2 }, "set dnsConfig in the pods");
  source.unusedReasons.push(
    [/^metrics_server_/, "is not needed, because k3s has a metrics server of its own"],
    [INSTALLATION, "concerns how kubespray installs Kubernetes, which k3s does in its own way"],
    [new RegExp(`^(${[...off.map((name) => `${name}$`), ...features, "$"].join("|")})`), OFF],
  );
}

export function translateKubespray(source: Source, isWorker: boolean): void {
  const name = source.known("kube_override_hostname");
  source.nodeName = typeof name === "string" ? name : source.host.name;
  const addresses = [source.get("ip"), source.get("ip6")].filter(Boolean);
  if (addresses.length > 0) source.setOwn("address", "ip", addresses.length > 1 ? addresses : addresses[0]);
  if (source.get("access_ip") !== (source.get("ip") ?? source.valueAt("host")))
    source.setOwn("config.node-external-ip", "access_ip");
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
  translateKubesprayNetwork(source);
  translateComponents(source);
  classifyLeftovers(source);
}
