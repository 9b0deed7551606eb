import { afterEach, describe, expect, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { importCommand } from "../../../cli/import";
import { convertInventory } from "../../../cli/import/convert";
import { mistakesIn } from "../config/mistakes";
import { filesOf, fixture, folderWith } from "./folders";

function convert(path, version?) {
  const { config, notes, problems } = convertInventory(path, version);
  expect([problems, mistakesIn(config)]).toEqual([[], []]);
  return { config, notes: Object.fromEntries(notes.map(({ name, why }) => [name, why])) };
}

const technoTim = (more) =>
  convert(folderWith({ ...filesOf("techno-tim"), "group_vars/k3s_cluster.yml": stringify(more) }));
const small = (vars, hosts = "[server]\na\n[agent]\nb\n") =>
  folderWith({ hosts, "group_vars/all.yml": `k3s_version: v1.34.3+k3s1\n${vars}\n` });

test("k3s-io/k3s-ansible", () => {
  const { config, notes } = convert(fixture("k3s-io"));
  const server = (name) => ({ [name]: { host: name, role: "server" } });
  expect(config).toEqual({
    version: "v1.34.3+k3s1",
    token: "join-secret",
    nodeNames: "hostname",
    ssh: { user: "ops", proxyJump: "ops@bastion.example.com", sudoPassword: "it's a secret" },
    prep: { firewall: "keep" },
    network: { podCidr: "10.60.0.0/16" },
    proxy: { https: "http://proxy.example.com:3128" },
    registries: {
      mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"] } },
      configs: { "mirror.example.com": { auth: { username: "puller", password: "pull-secret" } } },
    },
    serverConfig: { "write-kubeconfig-mode": "0640", disable: ["traefik"], "tls-san": ["k3s.example.com"] },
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
  expect(Object.keys(notes)).toEqual(["extra_service_envs GOGC", "cluster_context"]);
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
      "192.0.2.2 cluster_cidr custom_registries_yaml proxmox_lxc_configure proxmox_lxc_ct_ids system_timezone",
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
    network: { domain: "home.internal" },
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
  expect(notes).toEqual({ kube_proxy_mode: "is not imported" });
});

test("kubespray's variables count without its k8s_cluster group", () => {
  const folder = folderWith({ ...filesOf("kubespray"), "inventory.ini": "[kube_control_plane]\na\n" });
  expect(convert(folder, "1.34.3").config.network).toEqual({ domain: "home.internal" });
});

test.each([
  ["", { datastore: { type: "sqlite" } }],
  ["extra_server_args: --cluster-init", { datastore: { type: "etcd" } }],
  ["extra_server_args: --datastore-endpoint=postgres://db/k3s", { datastore: { type: "external" } }],
  [
    "extra_server_args: --flannel-backend host-gw -d /srv/k3s",
    { network: { flannel: { backend: "host-gw" } }, dataDir: "/srv/k3s" },
  ],
  ["api_endpoint: k3s.example.com\napi_port: 8443", { apiEndpoint: "k3s.example.com:8443" }],
  ["extra_manifests: [/srv/My_App.yaml]", { addons: { manifests: { "my-app": "/srv/My_App.yaml" } } }],
  ["airgap_dir: /srv/airgap", { artifacts: { folder: "/srv/airgap", airgapImages: true } }],
  ["token: !unsafe '{{ kept }}'", { token: "{{ kept }}" }],
  ["token: 0123", { token: "0123" }],
  [`ansible_ssh_common_args: -o ProxyCommand="ssh -W %h:%p -q ops@gate"`, { ssh: { proxyJump: "ops@gate" } }],
])("%j is translated", (vars, expected) => {
  expect(convert(small(vars)).config).toMatchObject(expected);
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
  ["ansible_password: x", "ansible_password", "log in with a key"],
  [
    "ansible_ssh_common_args: -o StrictHostKeyChecking=no",
    "ansible_ssh_common_args -o StrictHostKeyChecking",
    "ssh config",
  ],
  ["extra_server_args: --no-deploy traefik", "extra_server_args --no-deploy", "not a k3s flag"],
  ["extra_agent_args: --node-external-ip {{ ansible_hostname }}", "extra_agent_args --node-external-ip", "a fact"],
  ["extra_agent_args: \"{{ '--debug' if ansible_os_family == 'Debian' }}\"", "extra_agent_args (a part)", "a fact"],
  ["extra_agent_args: --debug stray", "extra_agent_args (a part)", "is not a flag"],
  ["extra_agent_args: --node-label 'a=b", "extra_agent_args", "quote is not closed"],
  ["server_config_yaml: 'a: ['", "server_config_yaml", "not valid YAML"],
])("%j is listed", (vars, name, why) => {
  expect(convert(small(vars)).notes).toEqual({ [name]: expect.stringContaining(why) });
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
  expect(convert(folder).notes["the whole file"]).toContain("is not read");
});

describe("the command", () => {
  afterEach(() => {
    vi.restoreAllMocks();
    process.exitCode = undefined;
  });

  function run(path) {
    const [out, error] = [
      vi.spyOn(process.stdout, "write").mockReturnValue(true),
      vi.spyOn(console, "error").mockReturnValue(),
    ];
    importCommand.parse([path], { from: "user" });
    return { stdout: out.mock.calls.join(""), stderr: error.mock.calls.join("\n") };
  }

  test("prints a valid stack file, and tells how to set its secrets", () => {
    const { stdout, stderr } = run(fixture("k3s-io"));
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
  ])("does not print the secret in %j", (vars) => {
    expect(Object.values(run(small(vars))).join()).not.toContain("hunter2");
  });

  test("fails when the user has something to repair", () => {
    expect(run(fixture("kubespray")).stderr).toContain("k3s:version: is required");
    expect(process.exitCode).toBe(1);
  });
});
