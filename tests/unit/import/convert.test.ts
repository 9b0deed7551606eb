import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { convertInventory } from "../../../cli/import/convert";
import { mistakesIn } from "../config/mistakes";
import { convert, filesOf, fixture, folderWith, run, small } from "./folders";

const technoTim = (more) =>
  convert(folderWith({ ...filesOf("techno-tim"), "group_vars/k3s_cluster.yml": stringify(more) }));

test("k3s-io/k3s-ansible", () => {
  const { config, notes } = convert(fixture("k3s-io"));
  const server = (name) => ({ [name]: { host: name, role: "server" } });
  expect(config).toEqual({
    version: "v1.34.3+k3s1",
    token: "join-secret",
    nodeNames: "hostname",
    ssh: { user: "ops", proxyJump: "ops@bastion.example.com", sudoPassword: "it's a secret" },
    prep: { firewall: "keep" },
    env: { GOGC: "50" },
    network: { podCidr: "10.60.0.0/16" },
    proxy: { https: "http://proxy.example.com:3128" },
    registries: {
      mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"] } },
      configs: { "mirror.example.com": { auth: { username: "puller", password: "pull-secret" } } },
    },
    serverConfig: {
      "write-kubeconfig-mode": "0640",
      disable: ["metrics-server", "traefik"],
      "tls-san": ["k3s.example.com"],
    },
    nodes: {
      ...server("cp1.example.com"),
      ...server("cp2.example.com"),
      ...server("cp3.example.com"),
      "node-192-0-2-21": { host: "192.0.2.21", role: "agent" },
      "storage-1": {
        host: "192.0.2.22",
        role: "agent",
        ssh: { port: 2222 },
        labels: { disk: "ssd" },
        taints: ["storage=true:NoSchedule"],
        config: { "kubelet-arg": ["max-pods=200"] },
      },
    },
  });
  expect(Object.keys(notes)).toEqual(["cluster_context"]);
});

describe("techno-tim/k3s-ansible", () => {
  test("with flannel", () => {
    const { config, notes } = convert(fixture("techno-tim"));
    expect(config.network).toEqual({
      vip: { address: "192.0.2.10" },
      metallb: { pools: { "first-pool": { addresses: ["192.0.2.200-192.0.2.220"] } } },
    });
    expect(config).toMatchObject({
      token: "join-secret",
      proxy: { http: "http://proxy.example.com:3128", noProxy: ".example.com,localhost" },
      serverConfig: { disable: ["traefik", "servicelb"] },
      nodes: {
        "node-192-0-2-11": { interface: "ens18", taints: ["node-role.kubernetes.io/master=true:NoSchedule"] },
        w1: { host: "192.0.2.21", role: "agent", interface: "ens19" },
      },
    });
    expect(config).not.toHaveProperty("registries");
    expect(Object.keys(notes).sort().join(" ")).toBe(
      "192.0.2.2 cluster_cidr custom_registries_yaml proxmox_lxc_configure proxmox_lxc_ct_ids",
    );
  });

  test("with Calico", () => {
    expect(technoTim({ calico_iface: "eth1", custom_registries: true }).config).toMatchObject({
      network: { cni: "calico", podCidr: "10.52.0.0/16", calico: { encapsulation: "vxlan-cross-subnet" } },
      registries: { mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"] } } },
      nodes: { w1: { interface: "eth1" } },
    });
  });

  test("with Cilium, which wins over Calico", () => {
    const { config, notes } = technoTim({ calico_iface: "eth1", cilium_iface: "eth2", cilium_bgp: true });
    expect(config.network).toMatchObject({ cni: "cilium", cilium: { hubble: true, kubeProxyReplacement: true } });
    expect(config.network).not.toHaveProperty("metallb");
    expect(notes.cilium_bgp).toContain("no equivalent");
  });

  test("with Cilium's routing and tuning", () => {
    const { config, losses } = technoTim({ cilium_iface: "auto", bpf_lb_mode: "dsr" });
    expect(config.network.cilium.values).toEqual({
      routingMode: "native",
      autoDirectNodeRoutes: true,
      ipv4NativeRoutingCIDR: "10.52.0.0/16",
      bpf: { masquerade: true },
      loadBalancer: { algorithm: "maglev", mode: "dsr" },
    });
    expect(Object.keys(losses)).not.toContain("cilium_iface");
  });

  test("with kube-vip for Services", () => {
    const { config, losses } = technoTim({ kube_vip_lb_ip_range: "192.0.2.90-192.0.2.99" });
    expect(config.network.metallb.pools["first-pool"].addresses).toEqual(["192.0.2.90-192.0.2.99"]);
    expect(Object.keys(losses)).toEqual(["kube_vip_lb_ip_range"]);
  });

  test.each([
    ["flannel_iface: eth1", { vip: { address: "192.0.2.10", interface: "eth1" } }],
    ["flannel_iface: eth1\nkube_vip_arp: true", { vip: { address: "192.0.2.10" } }],
    ["flannel_iface: eth1\nkube_vip_iface: eth2", { vip: { address: "192.0.2.10", interface: "eth2" } }],
  ])("the virtual IP's interface follows the playbook's age: %j", (vars, { vip }) => {
    expect(convert(small(`apiserver_endpoint: 192.0.2.10\n${vars}`)).config.network.vip).toEqual(vip);
  });

  test("an endpoint that is a name, or a server's own address, is not the virtual IP", () => {
    const named = convert(small("apiserver_endpoint: api.example.com\nkube_vip_endpoint: 192.0.2.10")).config;
    expect(named).toMatchObject({ apiEndpoint: "api.example.com", network: { vip: { address: "192.0.2.10" } } });
    expect(convert(small("apiserver_endpoint: 192.0.2.1", "[master]\n192.0.2.1\n")).config.network).toBeUndefined();
  });

  test("with BGP", () => {
    const vip = { kube_vip_arp: false, kube_vip_bgp: true, kube_vip_bgp_peeraddress: "192.0.2.1" };
    const peer = { metal_lb_bgp_my_asn: 64520, metal_lb_bgp_peer_asn: 64512, metal_lb_bgp_peer_address: "192.0.2.3" };
    expect(technoTim({ ...vip, ...peer, metal_lb_mode: "bgp" }).config.network).toMatchObject({
      vip: { bgp: { asn: 64513, peers: [{ address: "192.0.2.1", asn: 64512 }] } },
      metallb: { pools: { "first-pool": { announce: "bgp" } }, peers: { router: { asn: 64512, localAsn: 64520 } } },
    });
  });

  test("with the default interface", () => {
    const { config, notes } = technoTim({ flannel_iface: "{{ ansible_facts.default_ipv4.interface }}" });
    expect(config.nodes["node-192-0-2-11"]).not.toHaveProperty("interface");
    expect(notes["extra_server_args --node-ip"]).toContain("default interface");
  });
});

test("kubespray", () => {
  const { config, notes } = convert(fixture("kubespray"), "1.34.3");
  expect(config).toEqual({
    version: "1.34.3",
    network: { domain: "home.internal", cni: "calico", podCidr: "10.233.64.0/18", serviceCidr: "10.233.0.0/18" },
    dns: {
      mode: "coredns_dual",
      upstreams: ["192.0.2.53"],
      nodeLocal: { address: "169.254.20.10" },
      zones: { "corp.example": ["192.0.2.54"] },
    },
    prep: { sysctl: { "kernel.shmmax": "18446744073692774399" }, sysctlMin: { "vm.max_map_count": 262144 } },
    nodes: {
      a: {
        host: "198.51.100.1",
        address: "192.0.2.1",
        role: "server",
        taints: [expect.stringContaining("control-plane")],
      },
      b: { host: "198.51.100.2", role: "agent", labels: { disk: "ssd" } },
    },
  });
  expect(notes).toEqual({ kube_proxy_mode: expect.stringContaining("k3s does in its own way") });
});

test("kubespray's variables count without its k8s_cluster group", () => {
  const folder = folderWith({ ...filesOf("kubespray"), "inventory.ini": "[kube_control_plane]\na\n" });
  expect(convert(folder, "1.34.3").config.network.domain).toBe("home.internal");
});

test.each([
  ["", { datastore: { type: "sqlite" } }],
  ["extra_server_args: --cluster-init", { datastore: { type: "etcd" } }],
  ["extra_server_args: --datastore-endpoint=postgres://db/k3s", { datastore: { type: "external" } }],
  [
    "extra_server_args: --flannel-backend host-gw -d /srv/k3s\nextra_agent_args: -d /srv/k3s",
    { network: { flannel: { backend: "host-gw" } }, dataDir: "/srv/k3s" },
  ],
  ["api_endpoint: k3s.example.com\napi_port: 8443", { apiEndpoint: "k3s.example.com:8443" }],
  ["extra_manifests: [/srv/My_App.yaml]", { addons: { manifests: { "my-app": "/srv/My_App.yaml" } } }],
  ["airgap_dir: /srv/airgap", { artifacts: { folder: "/srv/airgap", airgapImages: true } }],
  ["token: !unsafe '{{ kept }}'", { token: "{{ kept }}" }],
  ["token: 0123", { token: "0123" }],
  ["k3s_token: older", { token: "older" }],
  ["token: a\ntoken: b", { token: "b" }],
  [`ansible_user: 'ops'#root`, { ssh: { user: "ops" } }],
  ['extra_server_args: "--debug\n--selinux"', { serverConfig: { debug: true, selinux: true } }],
  ["extra_server_args: >-\n  --debug \\\n  --selinux", { serverConfig: { debug: true, selinux: true } }],
  ["extra_server_args: --selinux True --debug", { serverConfig: { selinux: true, debug: true } }],
  [
    "extra_server_args: --no-deploy traefik --no-flannel",
    { serverConfig: { disable: ["traefik"] }, network: { cni: "none" } },
  ],
  [
    "extra_server_args: --cluster-secret s --storage-endpoint postgres://db/k",
    { token: "s", datastore: { type: "external" } },
  ],
  ["extra_node_args: --debug", { agentConfig: { debug: true } }],
  ["config_yaml: 'write-kubeconfig-mode: 600'", { serverConfig: { "write-kubeconfig-mode": "600" } }],
  [
    "extra_agent_args: --container-runtime-endpoint /run/crio/crio.sock",
    { nodes: { b: { runtime: "/run/crio/crio.sock" } } },
  ],
  ["extra_service_envs: [K3S_KUBECONFIG_MODE=640]", { serverConfig: { "write-kubeconfig-mode": "640" } }],
  ["ansible_password: p\nansible_become_password: q", { ssh: { password: "p", sudoPassword: "q" } }],
  ["ansible_become_method: community.general.doas", { ssh: { become: "doas" } }],
  ["ansible_become_method: su\nansible_su_pass: r", { ssh: { become: "su", sudoPassword: "r" } }],
  ["system_timezone: Europe/Oslo", { prep: { timezone: "Europe/Oslo" } }],
  [
    "ansible_ssh_extra_args: -i /keys/a -o User=ops -p 2200",
    { ssh: { privateKeyFile: "/keys/a", user: "ops", port: 2200 } },
  ],
  [`ansible_ssh_args: -o ProxyCommand="ssh -p 2200 -W [%h]:%p gate"`, { ssh: { proxyJump: "gate:2200" } }],
  [`ansible_ssh_common_args: -o ProxyCommand="ssh -W %h:%p -q ops@gate"`, { ssh: { proxyJump: "ops@gate" } }],
])("%j is translated", (vars, expected) => {
  const { config, losses } = convert(small(vars));
  expect(config).toMatchObject(expected);
  expect(losses).toEqual({});
});

test("--node-name on every host becomes the node's key", () => {
  const flag = "--node-name k-{{ inventory_hostname }}";
  const { config } = convert(small(`extra_server_args: ${flag}\nextra_agent_args: ${flag}`));
  expect([Object.keys(config.nodes), config.nodeNames]).toEqual([["k-a", "k-b"], undefined]);
});

test.each([
  ["token: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3031", "token", "Ansible Vault"],
  ["token: '{{ token }}'", "token", "refers to itself"],
  ['ansible_user: \'{{ lookup("env", "USER") }}\'', "ansible_user", "a lookup"],
  ["ansible_ssh_common_args: -F ssh.cfg", "ansible_ssh_common_args -F", "ssh config"],
  [`ansible_ssh_args: -o ProxyCommand="nc -x gate %h %p"`, "ansible_ssh_args -o ProxyCommand", "ssh config"],
  ["ansible_connection: local", "ansible_connection", "reached by SSH"],
  ["ansible_become_method: pbrun", "ansible_become_method", "with sudo"],
  ["ansible_private_key_file: keys/gone", "ansible_private_key_file", "was not found"],
  ["extra_server_args: --selinux false", "extra_server_args --selinux", "k3s ignores a false"],
  ["extra_server_args: --disable traefik servicelb", "extra_server_args (after --disable)", "is not a flag"],
  ["extra_server_args: --node-name $(hostname)-a", "extra_server_args --node-name", "expanded on the node"],
  ["extra_server_args: --tls-san --debug", "extra_server_args --tls-san", "has no value"],
  ["extra_server_args: \u2013\u2013debug", "extra_server_args (its start)", "typographic dash"],
  ["extra_server_args: [--debug]", "extra_server_args", "not a string"],
  ["extra_install_envs: { INSTALL_K3S_EXEC: --debug }", "extra_install_envs INSTALL_K3S_EXEC", "no equivalent"],
  ["pod_cidr: 10.60.0.0/16", "pod_cidr", "is not imported"],
  ["extra_server_args: --deploy traefik", "extra_server_args --deploy", "not a k3s flag"],
  ["extra_agent_args: --node-external-ip {{ ansible_fqdn }}", "extra_agent_args --node-external-ip", "a fact"],
  ["extra_agent_args: \"{{ '--debug' if ansible_os_family == 'Debian' }}\"", "extra_agent_args (its start)", "a fact"],
  ["extra_agent_args: --debug stray", "extra_agent_args (after --debug)", "is not a flag"],
  ["extra_agent_args: --node-label 'a=b", "extra_agent_args", "quote is not closed"],
  ["server_config_yaml: 'a: ['", "server_config_yaml", "not valid YAML"],
])("%j is a loss", (vars, name, why) => {
  expect(convert(small(vars)).losses).toEqual({ [name]: expect.stringContaining(why) });
});

test.each([
  ["ansible_ssh_common_args: -o StrictHostKeyChecking=no", "ansible_ssh_common_args -o StrictHostKeyChecking"],
  ["ansible_python_interpreter: /usr/bin/python3", "ansible_python_interpreter"],
  ["favourite_editor: vi", "favourite_editor"],
  ["system_timezone: Your/Timezone", "system_timezone"],
  ["extra_agent_args: --node-name {{ ansible_hostname }}", "extra_agent_args --node-name"],
  ["extra_server_args: --write-kubeconfig /root/config", "extra_server_args --write-kubeconfig"],
  ["ansible_user: a\nansible_ssh_user: b", "ansible_user"],
  ["token: a\ntoken: b", "token"],
])("%j is harmless", (vars, name) => {
  const { notes, losses } = convert(small(vars));
  expect([Object.keys(notes), losses]).toEqual([[name], {}]);
});

test("repeatable flags add to those of config.yaml, and others replace them", () => {
  const file = "disable: traefik\nnode-label+: [site=lab]\nnode-taint: [a=b:NoSchedule]\nsnapshotter: native";
  const line = "--disable servicelb,traefik --node-label rack=a --node-taint c=d:NoExecute --snapshotter stargz";
  const { config } = convert(small(stringify({ server_config_yaml: file, extra_server_args: line })));
  expect(config.serverConfig).toEqual({ disable: ["traefik", "servicelb"], snapshotter: "stargz" });
  expect(config.nodes.a).toMatchObject({
    labels: { site: "lab", rack: "a" },
    taints: ["a=b:NoSchedule", "c=d:NoExecute"],
  });
});

test("one unknown part leaves the rest of a flag string standing", () => {
  const { config } = convert(small("extra_server_args: --tls-san {{ elsewhere }} --disable traefik"));
  expect(config.serverConfig).toEqual({ disable: ["traefik"] });
});

test("hosts that disagree on a cluster's setting are listed", () => {
  const { config, notes } = convert(small("", "[server]\na\n[agent]\nb k3s_version=v1.33.1+k3s1\n"));
  expect([config.version, notes.k3s_version]).toEqual([
    "v1.34.3+k3s1",
    expect.stringContaining("can have only one value"),
  ]);
});

test("a mistake in what is fixed at creation is kept, for the user to repair", () => {
  const { config, problems } = convertInventory(small("extra_server_args: --cluster-cidr 10.60.0.0/24"));
  expect(config.network).toEqual({ podCidr: "10.60.0.0/24" });
  expect(problems).toMatchObject([{ path: ["network", "podCidr"] }]);
});

test("a file of variables that nothing leads to is listed", () => {
  const folder = folderWith({ ...filesOf("k3s-io"), "group_vars/servers.yml": "a: 1" });
  expect(convert(folder).notes["the whole file"]).toContain("belongs to no group");
});

describe("the command", () => {
  test("prints a valid stack file, and tells how to set its secrets", async () => {
    const { stdout, stderr, exitCode } = await run(fixture("k3s-io"));
    expect(exitCode).toBe(0);
    const keys = Object.entries(parse(stdout, { version: "1.1" }).config).map(([key, value]) => [key.slice(4), value]);
    expect(mistakesIn(Object.fromEntries(keys))).toEqual([]);
    expect(stdout + stderr).not.toMatch(/join-secret|pull-secret|a secret/);
    expect(stderr).toContain(`--path 'k3s:registries.configs["mirror.example.com"].auth.password'`);
    expect(stderr).toContain("k3s-io/inventory.yml: cluster_context: is not needed");
  });

  test.each([
    "extra_server_args: --agent-token hunter2 --etcd-s3-secret-key=hunter2",
    "extra_server_args: --datastore-endpoint 'mysql://k3s:hunter2@tcp(db:3306)/k3s'",
    "extra_server_args: --kube-apiserver-arg some-secret=hunter2 --unknown hunter2 hunter2",
    "extra_service_envs: ['HTTP_PROXY=http://me:hunter2@proxy:3128', 'OTHER=hunter2', hunter2]",
  ])("does not print the secret in %j", async (vars) => {
    expect((await run(small(vars))).all).not.toContain("hunter2");
  });

  test("fails when the user has something to repair", async () => {
    const { stderr, exitCode } = await run(fixture("kubespray"));
    expect([stderr, exitCode]).toEqual([expect.stringContaining("k3s:version: is required"), 1]);
  });

  test("fails on a loss, which comes first and apart from the leftovers", async () => {
    const { all, exitCode } = await run(small(`editor: vi\nextra_server_args: --cluster-cidr 10.60.0.0/16"`));
    expect(all).toMatch(
      /^The stack file does not .*\n.*extra_server_args: .*\n# Incomplete.*\nconfig:[^]*Harmless.*\n.*editor/,
    );
    expect(exitCode).toBe(1);
  });

  test("shortens the leftovers unless asked", async () => {
    const folder = small([..."abcdefgh"].map((name) => `${name}: 1`).join("\n"));
    expect(await run(folder)).toMatchObject({ stderr: expect.stringContaining("e, f and 2 more"), exitCode: 0 });
    expect((await run(folder, { verbose: true })).stderr).toContain("f, g, h:");
  });

  test("--k3s-version replaces a version that cannot be known", async () => {
    const folder = folderWith({ hosts: "[server]\na k3s_version={{elsewhere}}\n" });
    expect(await run(folder, { k3sVersion: "v1.34.3+k3s1" })).toMatchObject({ stderr: "", exitCode: 0 });
  });
});
