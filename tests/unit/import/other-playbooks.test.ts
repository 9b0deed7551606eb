import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { convert, folderWith, VERSION } from "./folders";

describe("the role xanmanning.k3s", () => {
  const withRole = (all, server = {}, files = {}) =>
    convert(
      folderWith({
        hosts: "[controllers]\na ansible_host=192.0.2.1\n[workers]\nb ansible_host=192.0.2.2\n",
        "group_vars/all.yml": stringify({ k3s_release_version: VERSION, ...all }),
        "group_vars/controllers.yml": stringify({ k3s_control_node: true, ...server }),
        ...files,
      }),
    );

  test("a whole cluster", () => {
    const { config, losses } = withRole(
      {
        k3s_become: true,
        k3s_etcd_datastore: true,
        k3s_control_token: "join",
        k3s_registration_address: "192.0.2.10",
        k3s_agent: { "node-ip": "{{ ansible_host }}", "kubelet-arg": ["max-pods=50"] },
        k3s_registries: { mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"] } }, configs: null },
        k3s_server_manifests_urls: [{ url: "https://example.com/a.yaml", filename: "Shop.yml" }],
      },
      { k3s_server: { "flannel-backend": "none", docker: false, disable: ["traefik"], "kubelet-arg": ["v=9"] } },
    );
    expect(losses).toEqual({});
    expect(config).toEqual({
      version: VERSION,
      token: "join",
      datastore: { type: "etcd" },
      apiEndpoint: "192.0.2.10",
      network: { cni: "none" },
      nodeNames: "hostname",
      registries: { mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"] } } },
      addons: { manifests: { shop: "https://example.com/a.yaml" } },
      serverConfig: { disable: ["traefik"], "kubelet-arg": ["max-pods=50"] },
      agentConfig: { "kubelet-arg": ["max-pods=50"] },
      nodes: {
        a: { host: "192.0.2.1", role: "server", address: ["192.0.2.1"] },
        b: { host: "192.0.2.2", role: "agent", address: ["192.0.2.2"] },
      },
    });
  });

  test("without a control node, the first host is the server, on SQLite", () => {
    const { config } = withRole({}, { k3s_control_node: false });
    expect(config).toMatchObject({
      datastore: { type: "sqlite" },
      nodes: { a: { role: "server" }, b: { role: "agent" } },
    });
  });

  test("only the play says which hosts are nodes", () => {
    const hosts = "[controllers]\na\n[printers]\nx\n";
    expect(withRole({}, {}, { hosts }).losses).toEqual({ x: expect.stringContaining("--playbook") });
    const play = { hosts: "controllers", tasks: [{ "ansible.builtin.include_role": { name: "xanmanning.k3s" } }] };
    const { config, losses } = withRole({}, {}, { hosts, "k3s.yml": stringify([play]) });
    expect([Object.keys(config.nodes), losses]).toEqual([["a"], {}]);
  });

  test.each([
    { k3s_server_manifests_templates: ["cni.yaml.j2"] },
    { k3s_build_cluster: false },
    { k3s_airgap: true },
    { k3s_service_memory_limit: "4G" },
  ])("%j is a loss", (variables) => {
    expect(Object.keys(withRole(variables).losses)).toEqual(Object.keys(variables));
  });
});

describe("kubespray", () => {
  const kubespray = (variables, hosts = "[kube-master]\na\n[kube-node]\nb\n") =>
    convert(folderWith({ hosts, "group_vars/k8s_cluster.yml": stringify(variables) }), VERSION);
  const peer = { peer_address: "192.0.2.1", peer_asn: 64512, my_asn: 64513 };
  const ourPeer = { address: "192.0.2.1", asn: 64512, localAsn: 64513 };
  const vip = { kube_vip_enabled: true, kube_vip_controlplane_enabled: true, kube_vip_address: "192.0.2.10" };

  test.each([
    [{}, { cni: "calico", podCidr: "10.233.64.0/18", serviceCidr: "10.233.0.0/18" }],
    [
      { kube_pods_subnet: "10.8.0.0/16", kube_service_addresses: "10.9.0.0/16" },
      { podCidr: "10.8.0.0/16", serviceCidr: "10.9.0.0/16" },
    ],
    [
      { calico_ipip_mode: "CrossSubnet", calico_vxlan_mode: "Never" },
      { calico: { encapsulation: "ipip-cross-subnet" } },
    ],
    [{ calico_vxlan_mode: "Never" }, { calico: { encapsulation: "none" } }],
    [
      { kube_network_plugin: "flannel", flannel_backend_type: "host-gw" },
      { cni: "flannel", flannel: { backend: "host-gw" } },
    ],
    [
      { kube_network_plugin: "cilium", cilium_kube_proxy_replacement: "strict" },
      { cilium: { kubeProxyReplacement: true } },
    ],
    [{ kube_network_plugin: "cni" }, { cni: "none" }],
    [
      { metallb_enabled: true, metallb_ip_range: ["192.0.2.80/28"], metallb_protocol: "bgp", metallb_peers: [peer] },
      {
        metallb: {
          pools: { loadbalanced: { addresses: ["192.0.2.80/28"], announce: "bgp" } },
          peers: { "router-1": ourPeer },
        },
      },
    ],
    [
      {
        metallb_enabled: true,
        metallb_config: {
          address_pools: {
            near: { ip_range: ["192.0.2.80/28"], auto_assign: false },
            far: { ip_range: ["192.0.2.96/28"] },
          },
          layer2: ["near"],
          layer3: { metallb_peers: { top: { ...peer, address_pool: ["far"] } } },
        },
      },
      { metallb: { pools: { near: { autoAssign: false }, far: { announce: "bgp" } }, peers: { top: ourPeer } } },
    ],
    [{ ...vip, kube_vip_interface: "eth1" }, { vip: { address: "192.0.2.10", interface: "eth1" } }],
    [
      { ...vip, kube_vip_bgp_enabled: true, kube_vip_bgppeers: ["192.0.2.1:64512::false"] },
      { vip: { bgp: { asn: 65000, peers: [{ address: "192.0.2.1", asn: "64512" }] } } },
    ],
  ])("%j", (variables, network) => {
    const { config, losses } = kubespray(variables);
    expect(config.network).toMatchObject(network);
    expect(losses).toEqual({});
  });

  test("a feature that is off is harmless with its settings, and one that is on is a loss", () => {
    const { config, losses } = kubespray({
      metallb_enabled: false,
      metallb_ip_range: ["192.0.2.80/28"],
      argocd_enabled: false,
      argocd_namespace: "argo",
      cert_manager_enabled: true,
      kube_network_node_prefix: 25,
    });
    expect([config.network.metallb, Object.keys(losses)]).toEqual([
      undefined,
      ["kube_network_node_prefix", "cert_manager_enabled"],
    ]);
  });

  test("the bastion is the jump host, and a machine that only has etcd is a loss", () => {
    const hosts =
      "[kube_control_plane]\na\n[kube_node]\na\n[etcd]\ne\n[bastion]\nbastion ansible_host=gate ansible_user=ops\n";
    const { config, losses } = kubespray({}, hosts);
    expect([config.ssh, Object.keys(losses)]).toEqual([{ proxyJump: "ops@gate" }, ["e"]]);
  });
});
