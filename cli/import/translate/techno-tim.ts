// The variables that only techno-tim/k3s-ansible has. Its defaults are spelled out where ours differ.
import { isMap } from "../../../config/values";
import { setInterface } from "./flags";
import { translateEnvironment, translateRegistries } from "./k3s-ansible";
import type { Source } from "./source";

const OFF = "has no effect, because its feature is disabled";

function translateCalico(source: Source): void {
  const encapsulation = source.get("calico_encapsulation") ?? "VXLANCrossSubnet";
  const spelled = typeof encapsulation === "string" ? encapsulation.replace("CrossSubnet", "-cross-subnet") : "";
  source.set("network.calico.encapsulation", "calico_encapsulation", spelled.toLowerCase());
  source.set("network.calico.version", "calico_tag");
  if (source.isOn("calico_ebpf")) source.note("calico_ebpf", "has no equivalent; use network.calico.values");
}

function translateCilium(source: Source): void {
  source.set("network.cilium.version", "cilium_tag");
  source.set("network.cilium.hubble", "cilium_hubble", source.isOn("cilium_hubble", true));
  const replacesKubeProxy = source.isOn("kube_proxy_replacement", true);
  source.set("network.cilium.kubeProxyReplacement", "kube_proxy_replacement", replacesKubeProxy);
  source.note("cilium_iface", "the playbook's routing mode and BPF tuning are not imported; use network.cilium.values");
}

function translateCni(source: Source): void {
  const cni = ["cilium", "calico"].find((name) => source.has(`${name}_iface`));
  source.unusedReasons.push([new RegExp(`^(?!${cni}_)((calico|cilium|flannel)_|cluster_cidr$)`), OFF]);
  if (!cni) return;
  source.set("network.cni", `${cni}_iface`, cni);
  setInterface(source, `${cni}_iface`, source.get(`${cni}_iface`));
  (cni === "cilium" ? translateCilium : translateCalico)(source);
}

function translateVip(source: Source): void {
  source.set("network.vip.address", "apiserver_endpoint");
  source.set("network.vip.interface", "kube_vip_iface");
  source.set("network.vip.version", "kube_vip_tag_version");
  const [arp, bgp] = [source.isOn("kube_vip_arp", true), source.isOn("kube_vip_bgp")];
  if (arp === bgp)
    source.note("kube_vip_arp", `the address can be announced in only one way, and now uses ${bgp ? "BGP" : "ARP"}`);
  if (!bgp) return void source.unusedReasons.push([/^kube_vip_bgp_/, OFF]);
  const listed = source.list("kube_vip_bgp_peers").filter(isMap);
  const peers =
    listed.length > 0
      ? listed.map((peer) => ({ address: peer.peer_address, asn: peer.peer_asn }))
      : [{ address: source.get("kube_vip_bgp_peeraddress"), asn: source.get("kube_vip_bgp_peeras") ?? 64512 }];
  source.set("network.vip.bgp", "kube_vip_bgp", { asn: source.get("kube_vip_bgp_as") ?? 64513, peers });
}

function translateMetallb(source: Source): void {
  const byCilium = source.has("cilium_iface") && source.isOn("cilium_bgp");
  if (byCilium) source.note("cilium_bgp", "has no equivalent; use network.cilium.values, or MetalLB");
  if (byCilium || source.has("kube_vip_lb_ip_range")) return void source.unusedReasons.push([/^metal_lb_/, OFF]);
  if (!source.has("metal_lb_ip_range"))
    return source.note("metal_lb_ip_range", "is not set, so MetalLB is not installed");
  const bgp = source.known("metal_lb_mode") === "bgp";
  const interfaces = source.list("metal_lb_interfaces");
  source.set("network.metallb.pools.first-pool", "metal_lb_ip_range", {
    addresses: source.list("metal_lb_ip_range"),
    ...(bgp && { announce: "bgp" }),
    ...(!bgp && interfaces.length > 0 && { interfaces }),
  });
  source.set("network.metallb.version", "metal_lb_controller_tag_version");
  if (source.get("metal_lb_speaker_tag_version") !== source.get("metal_lb_controller_tag_version")) {
    source.note("metal_lb_speaker_tag_version", "is not imported, because the speaker uses the controller's version");
  }
  if (source.known("metal_lb_type") === "frr")
    source.note("metal_lb_type", "has no equivalent; use network.metallb.values");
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
    source.note(
      "proxmox_lxc_configure",
      "is not needed, because containers are detected; for the hypervisor's settings, see k3s:proxmox",
    );
  const unmatched = "does not say which container is which node; give each node its proxmox.id";
  source.unusedReasons.push(
    [/^proxmox_lxc_ct_ids$/, on ? unmatched : OFF],
    [/^proxmox_lxc_/, on ? "is not imported; set it in k3s:proxmox" : OFF],
  );
}

export function translateTechnoTim(source: Source, servers: Source[]): void {
  if (servers.length > 1) source.set("token", "k3s_token");
  else source.unusedReasons.push([/^k3s_token$/, "has no effect with one server, which generated its own token"]);
  translateCni(source);
  if (source.role === "server") {
    translateVip(source);
    translateMetallb(source);
  }
  translateLxc(source);
  if (source.isOn("custom_registries")) translateRegistries(source, "custom_registries_yaml");
  else source.unusedReasons.push([/^custom_registries_yaml$/, OFF]);
  translateEnvironment(source, "proxy_env", Object.entries(source.map("proxy_env")));
  if (!source.isOn("disable_swap", true)) source.setOwn("prep.swap", "disable_swap", "keep");
}
