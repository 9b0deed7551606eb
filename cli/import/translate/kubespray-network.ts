// kubespray's CNI, address ranges, MetalLB and kube-vip. What the inventory leaves unset has kubespray's default.
import { isMap } from "../../../config/values";
import { OFF } from "./common";
import type { Source } from "./source";

const mapIn = (value: unknown): Record<string, unknown> => (isMap(value) ? value : {});

const RANGES = {
  podCidr: ["kube_pods_subnet", "10.233.64.0/18", "fd85:ee78:d8a6:8607::1:0000/112"],
  serviceCidr: ["kube_service_addresses", "10.233.0.0/18", "fd85:ee78:d8a6:8607::1000/116"],
} as const;

function translateRanges(source: Source): void {
  const [hasIpv4, hasIpv6] = [
    source.isOn("ipv4_stack", true),
    source.isOn("ipv6_stack", source.isOn("enable_dual_stack_networks")),
  ];
  for (const [key, [variable, ipv4, ipv6]] of Object.entries(RANGES)) {
    const ranges = [hasIpv4 && (source.text(variable) ?? ipv4), hasIpv6 && (source.text(`${variable}_ipv6`) ?? ipv6)];
    source.set(["network", key], variable, ranges.filter(Boolean).join());
  }
  const advice = "give kube-controller-manager-arg a node-cidr-mask-size";
  source.expectUsual({ kube_network_node_prefix: 24, ...(hasIpv6 && { kube_network_node_prefix_ipv6: 64 }) }, advice);
  source.unusedReasons.push([/_ipv6$/, OFF]);
}

function translateCalico(source: Source): void {
  const modes = {
    ipip: source.known("calico_ipip_mode") ?? "Never",
    vxlan: source.known("calico_vxlan_mode") ?? "Always",
  };
  const [tunnel = "none", mode] = Object.entries(modes).find(([, used]) => used !== "Never") ?? [];
  const encapsulation = mode === "CrossSubnet" ? `${tunnel}-cross-subnet` : tunnel;
  if (encapsulation !== "vxlan") source.set("network.calico.encapsulation", "calico_vxlan_mode", encapsulation);
  if (source.isOn("calico_wireguard_enabled")) source.set("network.encryption", "calico_wireguard_enabled", true);
  source.expectUsual({ calico_pool_blocksize: 26, calico_cni_name: "k8s-pod-network" }, "use network.calico.values");
  source.unusedReasons.push([/^calico_network_backend$/, "follows from the encapsulation"]);
}

function translateCilium(source: Source): void {
  const replacement = source.known("cilium_kube_proxy_replacement");
  if (/^(true|strict)$/i.test(String(replacement)))
    source.set("network.cilium.kubeProxyReplacement", "cilium_kube_proxy_replacement", true);
  if (source.isOn("cilium_enable_hubble")) source.set("network.cilium.hubble", "cilium_enable_hubble", true);
  if (source.isOn("cilium_encryption_enabled")) {
    if (source.known("cilium_encryption_type") === "wireguard")
      source.set("network.encryption", "cilium_encryption_enabled", true);
    else source.lose("cilium_encryption_enabled", "uses IPsec, which has no key; use network.cilium.values");
  }
  source.expectUsual({ cilium_tunnel_mode: "vxlan" }, "use network.cilium.values");
}

function translateCni(source: Source): void {
  const plugin = source.text("kube_network_plugin") ?? "calico";
  source.set("network.cni", "kube_network_plugin", plugin === "cni" ? "none" : plugin);
  if (plugin === "calico") translateCalico(source);
  if (plugin === "cilium") translateCilium(source);
  if (plugin === "flannel") {
    source.set("network.flannel.backend", "flannel_backend_type");
    source.setOwn("interface", "flannel_interface");
  }
  const others = ["calico", "cilium", "flannel", "weave", "canal", "kube_router", "kube_ovn"].filter(
    (name) => name !== plugin,
  );
  source.unusedReasons.push([new RegExp(`^(${others.join("|")})_`), OFF]);
}

function translateMetallbConfig(source: Source): void {
  const variable = "metallb_config";
  const { address_pools: pools, layer2, layer3, ...others } = source.map(variable);
  const peers = Object.entries(mapIn(mapIn(layer3).metallb_peers)).map(([name, peer]) => [name, mapIn(peer)] as const);
  for (const [name, pool] of Object.entries(mapIn(pools))) {
    const { ip_range: addresses, auto_assign: autoAssign, ...rest } = mapIn(pool);
    const byBgp = peers.some(([, peer]) => [peer.address_pool].flat().includes(name));
    const from = `${variable} ${name}`;
    source.set(["network", "metallb", "pools", name], from, {
      addresses,
      autoAssign,
      ...(byBgp && { announce: "bgp" }),
    });
    if (byBgp === [layer2].flat().includes(name))
      source.lose(from, `must be announced in one way, and now uses ${byBgp ? "BGP" : "layer 2"}`);
    for (const key of Object.keys(rest).filter((key) => rest[key])) source.lose(`${from} ${key}`, "has no equivalent");
  }
  for (const [name, { peer_address, peer_asn, my_asn, password, peer_port, address_pool, ...rest }] of peers) {
    const port = peer_port ?? mapIn(mapIn(layer3).defaults).peer_port;
    const peer = { address: peer_address, asn: peer_asn, localAsn: my_asn, password, port };
    source.set(["network", "metallb", "peers", name], `${variable} ${name}`, peer);
    for (const key of Object.keys(rest)) source.lose(`${variable} ${name} ${key}`, "has no equivalent");
  }
  for (const key of Object.keys(others))
    source.remark(`${variable} ${key}`, "places MetalLB's pods; if you need that, use network.metallb.values");
}

/** Before 2023, kubespray had a variable for each part. */
function translateOldMetallb(source: Source): void {
  const byBgp = source.known("metallb_protocol") === "bgp";
  const pool = {
    addresses: source.list("metallb_ip_range"),
    autoAssign: source.get("metallb_auto_assign"),
    ...(byBgp && { announce: "bgp" }),
  };
  source.set(
    ["network", "metallb", "pools", source.text("metallb_pool_name") ?? "loadbalanced"],
    "metallb_ip_range",
    pool,
  );
  for (const [index, peer] of (byBgp ? source.list("metallb_peers") : []).map(mapIn).entries()) {
    const settings = { address: peer.peer_address, asn: peer.peer_asn, localAsn: peer.my_asn, password: peer.password };
    source.set(["network", "metallb", "peers", `router-${index + 1}`], "metallb_peers", settings);
  }
}

function translateMetallb(source: Source): void {
  if (!source.isOn("metallb_enabled")) return void source.unusedReasons.push([/^metallb_/, OFF]);
  if (source.has("metallb_config")) translateMetallbConfig(source);
  else if (source.has("metallb_ip_range")) translateOldMetallb(source);
  else source.set("network.metallb", "metallb_enabled", true);
  source.expectUsual(
    { metallb_speaker_enabled: true, metallb_namespace: "metallb-system" },
    "use network.metallb.values",
  );
  source.unusedReasons.push([/^metallb_(protocol|port|memberlist_port|log_level)$/, "is not needed"]);
}

function translateVipBgp(source: Source): void {
  const listed = source.list("kube_vip_bgppeers").map((peer) => String(peer).split(":"));
  const peers = listed.map(([address, asn, password, multihop]) => ({
    address,
    asn,
    password: password || undefined,
    multihop: multihop || undefined,
  }));
  const [address, password] = [source.get("kube_vip_bgp_peeraddress"), source.get("kube_vip_bgp_peerpass")];
  const single = { address, asn: source.get("kube_vip_bgp_peeras") ?? 65000, password };
  const bgp = { asn: source.get("kube_vip_local_as") ?? 65000, peers: peers.length > 0 ? peers : [single] };
  source.set("network.vip.bgp", "kube_vip_bgp_enabled", bgp);
}

function translateApiAddress(source: Source): void {
  const { address, port = 6443 } = source.map("loadbalancer_apiserver");
  const isEnabled = source.isOn("kube_vip_enabled");
  const vip = isEnabled && source.isOn("kube_vip_controlplane_enabled") ? source.get("kube_vip_address") : undefined;
  const host = address && (source.get("apiserver_loadbalancer_domain_name") ?? address);
  if (typeof host === "string" && (host !== vip || Number(port) !== 6443))
    source.set("apiEndpoint", "loadbalancer_apiserver", `${host}:${Number(port)}`);
  if (!isEnabled) return void source.unusedReasons.push([/^kube_vip_/, OFF]);
  if (source.isOn("kube_vip_services_enabled"))
    source.lose("kube_vip_services_enabled", "kube-vip cannot serve Services here; use network.metallb");
  if (!vip) return;
  source.set("network.vip.address", "kube_vip_address");
  source.set("network.vip.interface", "kube_vip_interface");
  if (source.isOn("kube_vip_bgp_enabled")) translateVipBgp(source);
  source.unusedReasons.push([
    /^kube_vip_(arp_enabled|bgp_routerid|leader_election_enabled|lease\w+|cidr)$/,
    "is not needed",
  ]);
}

export function translateKubesprayNetwork(source: Source): void {
  translateCni(source);
  translateRanges(source);
  translateMetallb(source);
  translateApiAddress(source);
}
