// Every setting that the explorer edits, and the trace by which a node shows that it has the value.
import type { Edit, NodeName } from "./steps";

/** The start, a patch, the next minor release, and the one after. */
export const VERSIONS = ["v1.33.7+k3s3", "v1.33.8+k3s1", "v1.34.3+k3s1", "v1.35.0+k3s1"];

/** Every secret has this in it, and nothing else has. */
export const SECRET = "s3cret";

export const TOKENS = ["first", "second", "third"].map((word) => `${word}-${SECRET}`);

/** The keys under which a secret is given. */
export const SECRET_KEYS = ["token", "backup", "registries", "proxy"];

export const EXAMPLE_FILE = "/etc/example.conf";

const TIME_SERVERS = "/etc/systemd/timesyncd.conf.d/zz-k3s-pulumi.conf";

export interface Trace {
  /** `flags` for those that k3s runs with, each as `name=value`; `node` for its labels and taints; or a file. */
  in: string;
  has: string;
  only?: "server" | "agent";
}

export interface Setting {
  /** `NAME` stands for a node. */
  key: string;
  value: unknown;
  /** Absent when the value only steers a run, or when the invariants look at it themselves. */
  trace?: Trace;
  /** The edits that it is always made with. */
  along?: Edit[];
}

const flag = (has: string, only?: Trace["only"]): Trace => ({ in: "flags", has, only });
const sysctl = (key: string, value: string): Trace => ({ in: `/proc/sys/${key.replaceAll(".", "/")}`, has: value });
const mounted = (has: string): Trace => ({ in: "/proc/self/mountinfo", has });
const set = (key: string, value: unknown, trace?: Trace): Setting => ({ key, value, trace });

const PEM = "-----BEGIN CERTIFICATE-----\nZXhhbXBsZQ==\n-----END CERTIFICATE-----\n";
const POD = { apiVersion: "v1", kind: "Pod", metadata: { name: "example" }, spec: { containers: [{ name: "a" }] } };
const AMOUNTS = { cpu: "100m", memory: "64Mi", ephemeralStorage: "1Gi", pid: 100 };

/** They restart k3s. */
export const RESTARTING: Setting[] = [
  set("serverConfig", { "kubelet-arg": "max-pods=90" }, flag("max-pods=90", "server")),
  set("serverConfig", { "kubelet-arg": "max-pods=91" }, flag("max-pods=91", "server")),
  set("agentConfig", { "kubelet-arg": "max-pods=80" }, flag("max-pods=80", "agent")),
  set("apiEndpoint", "api.example.com", flag("tls-san=api.example.com", "server")),
  set("rotateCertificates", "2030-01-01"),
  set("datastore.type", "etcd"),
  set("artifacts.airgapImages", true),
  set(
    "backup",
    { schedule: "0 3 * * *", retention: 7, compress: true, directory: "/opt" },
    flag("retention=7", "server"),
  ),
  set(
    "backup",
    {
      s3: {
        bucket: "b",
        endpoint: "s3.example.com",
        region: "r",
        folder: "f",
        accessKey: `a-${SECRET}`,
        secretKey: `k-${SECRET}`,
      },
    },
    flag("etcd-s3-bucket=b", "server"),
  ),
  set(
    "registries",
    {
      mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"], rewrite: { "^a/(.*)": "b/$1" } } },
      configs: { "docker.io": { auth: { username: "u", password: `p-${SECRET}` }, tls: { ca: PEM } } },
    },
    { in: "/etc/rancher/k3s/registries.yaml", has: "mirror.example.com" },
  ),
  set(
    "proxy",
    {
      http: `http://u:x-${SECRET}@proxy.example.com`,
      https: "http://proxy.example.com",
      noProxy: ["example.org"],
      containerdOnly: true,
    },
    { in: "/etc/systemd/system/k3s.service.env", has: "proxy.example.com", only: "server" },
  ),
  set("reserved", { system: AMOUNTS, kube: AMOUNTS }, flag("system-reserved=cpu=100m")),
  set(
    "oidc",
    {
      issuerUrl: "https://id.example.com",
      clientId: "c",
      usernameClaim: "email",
      usernamePrefix: "-",
      groupsClaim: "g",
      groupsPrefix: "p",
      ca: PEM,
    },
    flag("oidc-client-id=c", "server"),
  ),
  set(
    "audit",
    {
      enabled: true,
      policy: { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "Metadata" }] },
      path: "/var/log/audit.log",
      maxAge: 9,
      maxBackups: 2,
      maxSize: 3,
    },
    { in: "/etc/rancher/k3s/audit-policy.yaml", has: "Metadata", only: "server" },
  ),
  set("dns", { upstreams: ["192.0.2.53"] }, flag("resolv-conf=")),
  set("addons.traefik", false, flag("disable=traefik", "server")),
  set("addons.servicelb", false, flag("disable=servicelb", "server")),
  set("addons.localStorage", false, flag("disable=local-storage", "server")),
  set("addons.metricsServer", false, flag("disable=metrics-server", "server")),
  set("prep.files", [{ path: "/etc/restart.conf", content: "again\n", restarts: true }], {
    in: "/etc/restart.conf",
    has: "again",
  }),
  set("env", { GOGC: "50" }, { in: "/etc/systemd/system/k3s.service.env", has: 'GOGC="50"', only: "server" }),
  set("nodes.NAME.config", { "kube-proxy-arg": "v=3" }, flag("kube-proxy-arg=v=3")),
  set("nodes.NAME.reserved", { kube: { cpu: "200m" } }, flag("kube-reserved=cpu=200m")),
  set("nodes.NAME.interface", "eth0", flag("flannel-iface=eth0")),
  set("groups.server", { config: { "kube-scheduler-arg": "v=4" } }, flag("kube-scheduler-arg=v=4", "server")),
];

/** They change a node while k3s runs. */
export const LIVE: Setting[] = [
  set("prep.files", [{ path: EXAMPLE_FILE, content: "one\n", mode: "0640" }], { in: EXAMPLE_FILE, has: "one" }),
  set("prep.files", [{ path: EXAMPLE_FILE, content: `f-${SECRET}\n`, secret: true }], {
    in: EXAMPLE_FILE,
    has: SECRET,
  }),
  set("prep.sysctl", { "vm.swappiness": "17" }, sysctl("vm.swappiness", "17")),
  // A minimum never lowers the live value, so a revert shows only in the file for the next boot.
  set("prep.sysctlMin", { "net.core.somaxconn": "54321" }, { in: "/etc/sysctl.d/00-k3s-pulumi.conf", has: "54321" }),
  set("prep.modules", ["wireguard"], { in: "/etc/modules-load.d/k3s-pulumi.conf", has: "wireguard" }),
  set("prep.timezone", "Europe/Paris", { in: "/etc/localtime", has: "Paris" }),
  set("prep.ntp", ["time.example.com"], { in: TIME_SERVERS, has: "time.example.com" }),
  set("prep.mounts", [{ path: "/mnt/one", source: "/home" }], mounted(" /mnt/one rw,relatime")),
  set("prep.mounts", [{ path: "/mnt/one", source: "/usr/libexec", options: ["noexec"] }], mounted("rw,noexec")),
  set("prep.mounts", [{ path: "/mnt/two", source: "LABEL=data", type: "ext4", format: true }], mounted(" /mnt/two ")),
  set("prep.disableIpv6", true),
  set("prep.swap", "keep"),
  set("prep.reboot", "auto"),
  set("hooks.beforeRemoval", ": leaving", { in: "/etc/rancher/k3s/before-removal.sh", has: "leaving" }),
  set("nodes.NAME.prep", { files: [{ path: "/etc/own/file", content: "own\n" }] }, { in: "/etc/own/file", has: "own" }),
  set("nodes.NAME.labels", { tier: "a" }, { in: "node", has: "tier=a" }),
  set("nodes.NAME.labels", { zone: "b" }, { in: "node", has: "zone=b" }),
  set("groups.agent", { labels: { pool: "c" } }, { in: "node", has: "pool=c", only: "agent" }),
  {
    ...set("nodes.NAME.groups", ["storage"], { in: "node", has: "disk=ssd" }),
    along: [["groups.storage", { labels: { disk: "ssd" } }]],
  },
  set("nodes.NAME.taints", [{ key: "k", value: "v", effect: "NoSchedule" }], { in: "node", has: "k=v:NoSchedule" }),
  set(
    "nodes.NAME.staticPods",
    { example: POD },
    { in: "/var/lib/rancher/k3s/agent/pod-manifests/example.yaml", has: "example" },
  ),
];

export const FAILING_GATE = { key: "upgrade", value: { gate: "false", gateTimeout: 2 } };

/** They steer what a run does. */
export const STEERING: Setting[] = [
  set("upgrade", { gate: "true", maxUnavailable: 2, waive: ["etcd-patch"] }),
  set("upgrade", { drain: { timeout: 30, gracePeriod: 1, deleteEmptyDirData: true, force: true, podSelector: "a=b" } }),
  set("upgrade", { drain: { enabled: false } }),
  set("startTimeout", 40),
  set("protect", true),
  set("adopt", true),
  set("removal.keepData", true),
  set("removal.destroyAdopted", true),
  set("removal.discardVolumes", ["w1"]),
  set("removal.lost", ["w1"]),
  set("preflight.waive", ["memory"]),
  set("nodes.NAME.preflight", { waive: ["memory"] }),
  set("nodes.NAME.version", VERSIONS[0]),
];

/** They are fixed when the cluster is created. */
export const FIXED: Setting[] = [
  set("dataDir", "/srv/k3s", flag("data-dir=/srv/k3s")),
  set("secretsEncryption", true, flag("secrets-encryption=true", "server")),
  set("datastore.type", "sqlite"),
  set("network.podCidr", "10.50.0.0/16", flag("10.50.0.0/16", "server")),
  set("network.serviceCidr", "10.51.0.0/16", flag("10.51.0.0/16", "server")),
  set("network.domain", "example.internal", flag("example.internal", "server")),
  set("network.flannel.backend", "host-gw", flag("host-gw", "server")),
  set("nodes.NAME.role", "server"),
];

export const SETTINGS: Setting[] = [...RESTARTING, ...LIVE, FAILING_GATE, ...STEERING, ...FIXED];

export const FAR_UPGRADE: Edit[] = [
  ["version", VERSIONS[3]],
  ["upgrade.via", [VERSIONS[2]]],
];

export const roleOf = (name: NodeName) => (name.startsWith("cp") ? "server" : "agent");

const add = (name: NodeName): Edit => [`nodes.${name}`, { role: roleOf(name) }];
/** With k3s's data on its second disk. */
const addWithDisk = (name: NodeName): Edit => [
  `nodes.${name}`,
  { role: roleOf(name), prep: { mounts: [{ path: "/var/lib/rancher", source: "/dev/vdb" }] } },
];
const remove = (name: NodeName): Edit => [`nodes.${name}`, null];
const ANY_COUNT: Edit[] = [
  ["datastore.type", "etcd"],
  ["datastore.allowEvenServers", true],
];

/** Changes to the list of nodes. */
export const MOVES: Edit[][] = [
  [add("w2")],
  [add("w1")],
  [remove("w1")],
  [remove("w1"), add("w2")],
  [...ANY_COUNT, add("cp2")],
  [...ANY_COUNT, add("cp2"), add("cp3")],
  [...ANY_COUNT, remove("cp1")],
  [...ANY_COUNT, remove("cp2")],
  [remove("cp2"), remove("cp3")],
  [remove("cp1"), add("cp4")],
  [...ANY_COUNT, addWithDisk("cp4")],
];

/** The keys that steps other than the tables' edit. A group takes a node's settings, and three of them stand for all. */
export const EDITED_ELSEWHERE = [
  "version",
  "token",
  "upgrade.via",
  "groups",
  "nodes.NAME.paused",
  "nodes.NAME.maintenance",
  "nodes.NAME.host",
  "nodes.NAME.ssh",
  "datastore.allowEvenServers",
];

/** The keys that are never edited, with all below them, by the reason. */
export const LEFT_OUT: Record<string, string[]> = {
  "SSH itself is not modelled": ["ssh", "apiTunnel", "nodes.NAME.address"],
  "nor is Proxmox": ["proxmox", "nodes.NAME.proxmox", "removal.deleteMachines"],
  "nor are other runtimes, packages, firewalls, users or services": [
    ...["runtime", "cniPlugins", "nodes.NAME.runtime", "userKubeconfig"],
    ...["packages", "services", "iptables", "firewall", "firewallSources"].map((key) => `prep.${key}`),
  ],
  "nor are the pods that a new nameserver restarts": ["dns.mode", "dns.servers"],
  "nor are the pods that verify the cluster": ["verify"],
  "nor is WireGuard": ["network.encryption"],
  "nor is an external datastore": ["datastore.endpoint"],
  "the invariants know a Node by its key": ["nodeNames"],
  "another provider applies them": [
    ...["cni", "calico", "cilium", "vip", "metallb"].map((key) => `network.${key}`),
    ...["manifests", "charts", "delete", "olm", "traefik.values"].map((key) => `addons.${key}`),
    ...["second", "nodeLocal", "redirects", "zones"].map((key) => `dns.${key}`),
    ...["hooks.beforeInstall", "hooks.afterInstall", "hooks.timeout", "nodes.NAME.hooks"],
  ],
  "they only say which nodes get the settings that are edited": ["nodes.NAME.unset"],
  "they only say where the same bytes come from": [
    ...["nodesFile", "prep.files.source"],
    ...["mirror", "folder", "fetchOnNodes"].map((key) => `artifacts.${key}`),
  ],
  "they are more lines of a file that is edited": [
    "nodes.NAME.env",
    ...["auth", "identity_token"].map((key) => `registries.configs.NAME.auth.${key}`),
    ...["cert", "key", "ca_file", "cert_file", "key_file", "insecure_skip_verify"].map(
      (key) => `registries.configs.NAME.tls.${key}`,
    ),
  ],
};
