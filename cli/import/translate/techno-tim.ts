// The variables that only techno-tim/k3s-ansible has. Its defaults are spelled out where ours differ.
import { isIP } from "node:net";
import { isMap } from "../../../config/values";
import { DEFAULT_INTERFACE } from "../ansible/values";
import type { Flag } from "./flags";
import { setInterface } from "./flags";
import { OFF, pinVersion, translateEnvironment, translateRegistries } from "./common";
import type { Source } from "./source";

function translateCalico(source: Source): void {
  const encapsulation = source.get("calico_encapsulation") ?? "VXLANCrossSubnet";
  const spelled = typeof encapsulation === "string" ? encapsulation.replace("CrossSubnet", "-cross-subnet") : "";
  source.set("network.calico.encapsulation", "calico_encapsulation", spelled.toLowerCase());
  pinVersion(source, "calico", "calico_tag");
  const usual = {
    calico_ebpf: false,
    calico_blockSize: 26,
    calico_natOutgoing: "Enabled",
    calico_nodeSelector: "all()",
  };
  source.expectUsual(usual, "use network.calico.values");
}

const cniRange = (source: Source): unknown =>
  source.get(source.firstOf("cluster_cidr", "calico_cidr")) ?? "10.52.0.0/16";

function translateCilium(source: Source): void {
  pinVersion(source, "cilium", "cilium_tag");
  source.set("network.cilium.hubble", "cilium_hubble", source.isOn("cilium_hubble", true));
  const replacesKubeProxy = source.isOn("kube_proxy_replacement", true);
  source.set("network.cilium.kubeProxyReplacement", "kube_proxy_replacement", replacesKubeProxy);
  const isNative = (source.text("cilium_mode") ?? "native") === "native";
  const balancer = {
    algorithm: source.get("bpf_lb_algorithm") ?? "maglev",
    mode: source.get("bpf_lb_mode") ?? "hybrid",
  };
  const devices = source.get("cilium_iface");
  source.set("network.cilium.values", "cilium_mode", {
    routingMode: isNative ? "native" : "tunnel",
    ...(isNative && { autoDirectNodeRoutes: true, ipv4NativeRoutingCIDR: cniRange(source) }),
    ...(devices !== "auto" && devices !== DEFAULT_INTERFACE && { devices }),
    bpf: { masquerade: source.isOn("enable_bpf_masquerade", true) },
    ...(!source.isOn("cilium_envoy", true) && { envoy: { enabled: false } }),
    ...(replacesKubeProxy && { loadBalancer: balancer }),
  });
  if (!replacesKubeProxy) source.unusedReasons.push([/^bpf_lb_/, OFF]);
}

function translateCni(source: Source, isFirstServer: boolean): void {
  const cni = ["cilium", "calico"].find((name) => source.has(`${name}_iface`));
  source.unusedReasons.push(
    [
      /^(flannel_iface|cluster_cidr|k3s_node_ip|k3s_master_taint|extra_args)$/,
      "has no effect, because no flag uses it",
    ],
    [new RegExp(`^(?!${cni}_)(calico|cilium)_`), OFF],
    [/^cilium_(bgp_|exportPodCIDR|cli_tag)/, OFF],
  );
  if (cni !== "cilium") source.unusedReasons.push([/^(bpf_lb_|enable_bpf_masquerade|kube_proxy_replacement)/, OFF]);
  if (!cni) return;
  source.set("network.cni", `${cni}_iface`, cni);
  if (source.get(`${cni}_iface`) !== "auto") setInterface(source, `${cni}_iface`, source.get(`${cni}_iface`));
  if (isFirstServer) (cni === "cilium" ? translateCilium : translateCalico)(source);
}

/** Variables that the sample gained with `kube_vip_iface`, in February 2023, or later. */
const SINCE_KUBE_VIP_IFACE =
  /^(kube_vip_(iface|arp|bgp|lb_)|calico_|cilium_|custom_registries|system_timezone|proxmox_lxc_)/;

/** Older playbooks put the address on flannel's interface. Newer ones let kube-vip choose. */
function translateVipInterface(source: Source, playbookWords: Set<string>): void {
  const isOld = playbookWords.has("apiserver_endpoint")
    ? !playbookWords.has("kube_vip_iface")
    : ![...source.variables.keys()].some((name) => SINCE_KUBE_VIP_IFACE.test(name));
  const variable = isOld ? "flannel_iface" : "kube_vip_iface";
  if (source.get(variable) !== DEFAULT_INTERFACE) source.set("network.vip.interface", variable);
}

function translateVip(source: Source, servers: Source[], playbookWords: Set<string>): void {
  const variable = source.get("kube_vip_endpoint") === undefined ? "apiserver_endpoint" : "kube_vip_endpoint";
  const [endpoint, address] = [source.get("apiserver_endpoint"), source.get(variable)];
  const isServers = servers.some((server) => server.valueAt("host") === address);
  if (endpoint !== address || !isIP(String(address)))
    source.set("apiEndpoint", "apiserver_endpoint", isServers ? null : endpoint);
  if (isServers || (playbookWords.has("apiserver_endpoint") && !playbookWords.has("kube_vip_tag_version"))) {
    if (!isServers) source.set("apiEndpoint", "apiserver_endpoint");
    const why = isServers ? "is a server's own address" : "is not announced by this playbook";
    source.remark(variable, `${why}, so there is no virtual IP`);
    return void source.unusedReasons.push([/^kube_vip_/, OFF]);
  }
  source.set("network.vip.address", variable);
  translateVipInterface(source, playbookWords);
  pinVersion(source, "vip", "kube_vip_tag_version");
  source.unusedReasons.push([/^kube_vip_bgp_(routerid|peers_groups|peeraddress|peeras)$/, "is not needed"]);
  const [arp, bgp] = [source.isOn("kube_vip_arp", true), source.isOn("kube_vip_bgp")];
  if (arp === bgp)
    source.lose("kube_vip_arp", `the address can be announced in only one way, and now uses ${bgp ? "BGP" : "ARP"}`);
  if (!bgp) return void source.unusedReasons.push([/^kube_vip_bgp_/, OFF]);
  const listed = source.list("kube_vip_bgp_peers").filter(isMap);
  const peers =
    listed.length > 0
      ? listed.map((peer) => ({ address: peer.peer_address, asn: peer.peer_asn }))
      : [{ address: source.get("kube_vip_bgp_peeraddress"), asn: source.get("kube_vip_bgp_peeras") ?? 64512 }];
  source.set("network.vip.bgp", "kube_vip_bgp", { asn: source.get("kube_vip_bgp_as") ?? 64513, peers });
}

function replaceKubeVipServices(source: Source, variable: string): void {
  const addresses = source.list(variable).flatMap((ranges) => String(ranges).split(","));
  source.set("network.metallb.pools.first-pool", variable, { addresses });
  source.lose(
    variable,
    "kube-vip cannot serve Services here, so the range is now a MetalLB pool; remove kube-vip's cloud provider",
  );
}

function translateMetallb(source: Source, playbookWords: Set<string>): void {
  const byCilium = source.has("cilium_iface") && source.isOn("cilium_bgp");
  if (byCilium) source.lose("cilium_bgp", "has no equivalent; use network.cilium.values, or MetalLB");
  if (byCilium || source.has("kube_vip_lb_ip_range")) {
    if (!byCilium) replaceKubeVipServices(source, "kube_vip_lb_ip_range");
    return void source.unusedReasons.push([/^metal_lb_/, OFF]);
  }
  if (!source.has("metal_lb_ip_range")) {
    const isInstalled = !playbookWords.has("apiserver_endpoint") || playbookWords.has("metal_lb_ip_range");
    if (isInstalled) source.lose("metal_lb_ip_range", "is not set, so the playbook's MetalLB is not imported");
    return;
  }
  source.unusedReasons.push([/^metal_lb_(available_timeout|frr_tag_version)$/, "is not needed"]);
  const bgp = source.known("metal_lb_mode") === "bgp";
  const interfaces = source.list("metal_lb_interfaces");
  source.set("network.metallb.pools.first-pool", "metal_lb_ip_range", {
    addresses: source.list("metal_lb_ip_range"),
    ...(bgp && { announce: "bgp" }),
    ...(!bgp && interfaces.length > 0 && { interfaces }),
  });
  pinVersion(source, "metallb", "metal_lb_controller_tag_version");
  if (source.get("metal_lb_speaker_tag_version") !== source.get("metal_lb_controller_tag_version")) {
    source.remark("metal_lb_speaker_tag_version", "is not imported, because the speaker uses the controller's version");
  }
  if (source.known("metal_lb_type") === "frr")
    source.lose("metal_lb_type", "has no equivalent; use network.metallb.values");
  if (!bgp) return void source.unusedReasons.push([/^metal_lb_bgp_/, OFF]);
  source.set("network.metallb.peers.router", "metal_lb_bgp_peer_address", {
    address: source.get("metal_lb_bgp_peer_address"),
    asn: source.get("metal_lb_bgp_peer_asn"),
    localAsn: source.get("metal_lb_bgp_my_asn"),
  });
}

function translateLxc(source: Source): void {
  const on = source.isOn("proxmox_lxc_configure");
  if (on)
    source.remark(
      "proxmox_lxc_configure",
      "is not needed, because containers are detected; for the hypervisor's settings, see k3s:proxmox",
    );
  const unmatched = "does not say which container is which node; give each node its proxmox.id";
  source.unusedReasons.push(
    [/^proxmox_lxc_ct_ids$/, on ? unmatched : OFF],
    [/^proxmox_lxc_/, on ? "is not imported; set it in k3s:proxmox" : OFF],
  );
}

/** Gives the flags that the playbook adds by itself. `playbookWords` are those of its roles, if they are at hand. */
export function translateTechnoTim(source: Source, servers: Source[], playbookWords: Set<string>): Flag[] {
  if (servers.length > 1) source.set("token", source.firstOf("k3s_token", "token"));
  else source.unusedReasons.push([/^(k3s_)?token$/, "has no effect with one server, which generated its own token"]);
  // The playbook installs its addons from the first server, with that host's variables.
  translateCni(source, source === servers[0]);
  if (source === servers[0]) {
    translateVip(source, servers, playbookWords);
    translateMetallb(source, playbookWords);
  }
  translateLxc(source);
  if (source.isOn("custom_registries")) translateRegistries(source, "custom_registries_yaml");
  else source.unusedReasons.push([/^custom_registries_yaml$/, OFF]);
  translateEnvironment(source, "proxy_env", Object.entries(source.map("proxy_env")));
  if (!source.isOn("disable_swap", true)) source.setOwn("prep.swap", "disable_swap", "keep");
  source.unusedReasons.push([
    /^(k3s_kubectl_binary|k3s_create_\w+_symlink|secure_path|custom_reboot_command|concurrent_reboots|wait_seconds_after_reboot|kube_vip_cloud_provider_tag_version)$/,
    "is not needed",
  ]);

  if (source.role === "agent") return [];
  const isTainted = !source.isOn("k3s_single_node", true);
  return isTainted ? [{ name: "node-taint", value: "CriticalAddonsOnly=true:NoExecute", from: "k3s_single_node" }] : [];
}

/** The playbook gives Calico and Cilium this range, whatever the flags give k3s. */
export function translateCniRange(source: Source): void {
  if (source.role !== "server" || !["calico_iface", "cilium_iface"].some((name) => source.has(name))) return;
  source.set("network.podCidr", "cluster_cidr", cniRange(source));
}
