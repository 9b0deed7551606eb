import { describe, expect, test } from "vitest";
import { planNode } from "../../../components/plan";
import { preflightInputsOf } from "../../../components/preflight-inputs";
import { parseCluster } from "../../../config/parse";
import { WAIVABLE_CHECKS } from "../../../config/sections/runtime";
import { checkMachine } from "../../../providers/host/preflight/checks";
import { agent, minimal, mistakesIn, server } from "../config/mistakes";

const MIB = 2 ** 20;
const disk = { type: "ext4", freeBytes: 9000 * MIB, options: ["rw"] };
const healthy = {
  facts: { architecture: "x86_64", kernel: "6.1.0-28-amd64", systemd: 252 },
  found: {
    clockSkewSeconds: 0,
    memoryBytes: 1900 * MIB,
    dataFilesystem: disk,
    readOnly: [],
    missingPrograms: [],
    cgroupVersion: 2,
    controllers: ["cpuset", "cpu", "io", "memory", "pids"],
    listening: ["22/tcp", "53/udp"],
    addresses: ["127.0.0.1", "192.0.2.11", "2001:db8::b"],
    k3s: [],
    kubelet: [],
    leftovers: [],
    cniDirectoriesOfOthers: [],
  },
};

function inputsOf(config, name = "cp1") {
  const cluster = parseCluster({ ...minimal, ...config });
  const node = cluster.nodes.find((candidate) => candidate.name === name);
  return { role: node.role, version: node.version, checks: preflightInputsOf(planNode(cluster, node)) };
}

function findings({ config = {}, name = "cp1", facts = {}, found = {}, addresses = ["192.0.2.11"], claimed = false }) {
  const machine = { facts: { ...healthy.facts, ...facts }, found: { ...healthy.found, ...found } };
  return checkMachine({ ...inputsOf(config, name), ...machine, node: { name }, addresses, claimed });
}

const anAgent = { config: { nodes: { cp1: server, w1: agent } }, name: "w1" };
const cilium = { network: { cni: "cilium" } };
const onZfs = { dataFilesystem: { ...disk, type: "zfs" } };
const withK3s = { k3s: ["a running k3s-server"], listening: ["6443/tcp"], leftovers: ["/usr/local/bin/k3s"] };
const newRelease = { version: "v1.35.0" };

const FAULTS = [
  ["systemd", { facts: { systemd: undefined } }, "neither systemd nor OpenRC"],
  ["programs", { found: { missingPrograms: ["flock", "tar"] } }, "lacks flock and tar"],
  ["packages", { found: { image: { missingPackages: ["htop"] } }, claimed: true }, "htop of prep.packages"],
  ["selinux", { found: { image: { missingPackages: [], lacksSelinuxPolicy: true } } }, "k3s-selinux"],
  ["architecture", { facts: { architecture: "riscv64" } }, "riscv64"],
  ["architecture", { facts: { architecture: "armv6l" } }, "armv6l"],
  ["memory", { found: { memoryBytes: 960 * MIB } }, "960 MiB"],
  ["disk", { found: { dataFilesystem: { ...disk, freeBytes: 300 * MIB } } }, "300 MiB"],
  ["read-only", { found: { readOnly: ["/usr/local"] } }, "/usr/local"],
  ["noexec", { found: { dataFilesystem: { ...disk, options: ["rw", "noexec"] } } }, "noexec"],
  ["overlayfs", { found: { dataFilesystem: { ...disk, type: "nfs4" } } }, "nfs4"],
  ["overlayfs", { found: { ...onZfs, zfsVersion: "2.1.11-1" } }, "ZFS 2.1.11"],
  ["cgroup-version", { config: newRelease, found: { cgroupVersion: 1 }, claimed: true }, "v1.35.0"],
  ["cgroup-controllers", { found: { controllers: ["cpu", "pids"] } }, "cpuset and memory"],
  ["cgroup-controllers", { found: { controllers: ["cpu"], isRaspberryPi: true } }, "lack pids"],
  ["kernel", { config: cilium, facts: { kernel: "5.4.0-200-generic" } }, "Cilium needs 5.10"],
  [
    "kernel",
    { config: { serverConfig: { "kube-proxy-arg": "proxy-mode=nftables" } }, facts: { kernel: "5.10.0" } },
    "5.13",
  ],
  ["kernel", { config: { prep: { modules: "wireguard" } }, facts: { kernel: "4.19.0" } }, "WireGuard"],
  ["clock", { found: { clockSkewSeconds: -90 } }, "90 s behind"],
  ["ports", { found: { listening: ["2380/tcp", "8472/udp", "6443/udp"] } }, "on 2380/tcp and 8472/udp"],
  ["address", { addresses: ["198.51.100.1"], claimed: true }, "198.51.100.1"],
  ["leftovers", { found: { leftovers: ["/var/lib/rancher/k3s/server/db"] } }, "server/db"],
  ["cni-owner", { config: cilium, found: { cniDirectoriesOfOthers: ["/opt/cni/bin"] } }, "/opt/cni/bin"],
  ["runtime", { config: { runtime: "crio" } }, "crio is not installed"],
  ["foreign-k3s", { found: withK3s }, "k3s-server"],
  ["foreign-kubelet", { found: { kubelet: ["a running kubelet"] } }, "another Kubernetes"],
];

test.each(FAULTS)("%s is found, alone and with a fix (%#)", (check, situation, words) => {
  expect(findings(situation)).toEqual([
    { node: "cp1", check, problem: expect.stringContaining(words), fix: expect.stringMatching(/\w.*\.$/) },
  ]);
});

test.each([
  ["rpm-ostree", "`rpm-ostree install k3s-selinux`"],
  ["transactional-update", "`transactional-update pkg install k3s-selinux`"],
])("on a system with %s, the fix is that program's command", (installer, command) => {
  const [{ fix }] = findings({ found: { image: { missingPackages: [], lacksSelinuxPolicy: true, installer } } });
  expect(fix).toContain(command);
});

test.each([
  ["a healthy machine", {}],
  [
    "OpenRC with no cgroups mounted yet",
    { facts: { systemd: undefined, openrc: true }, found: { cgroupVersion: undefined, controllers: [] } },
  ],
  ["a read-only /usr", { found: { image: { missingPackages: [] } } }],
  ["a 512 MB agent", { ...anAgent, found: { memoryBytes: 450 * MIB } }],
  ["a server's ports on an agent", { ...anAgent, found: { listening: ["6443/tcp", "2379/tcp"] } }],
  ["etcd's ports with SQLite", { config: { datastore: "sqlite" }, found: { listening: ["2379/tcp", "2381/tcp"] } }],
  ["a Pi's cgroup flags", { found: { controllers: ["cpu", "pids"], isRaspberryPi: true } }],
  ["cgroup v1 before v1.35", { found: { cgroupVersion: 1 } }],
  [
    "cgroup v1 that the kubelet is told to accept",
    { config: { ...newRelease, serverConfig: { "kubelet-arg": "fail-cgroupv1=false" } }, found: { cgroupVersion: 1 } },
  ],
  ["Cilium on RHEL 8", { config: cilium, facts: { kernel: "4.18.0-553.el8_10.x86_64" } }],
  ["ZFS 2.2", { found: { ...onZfs, zfsVersion: "2.2.2-0ubuntu9" } }],
  ["old ZFS in a container", { facts: { container: "lxc" }, found: { ...onZfs, zfsVersion: "2.1.0" } }],
  [
    "old ZFS with another snapshotter",
    { config: { serverConfig: { snapshotter: "native" } }, found: { ...onZfs, zfsVersion: "2.1.0" } },
  ],
  ["another spelling of an address", { addresses: ["2001:DB8:0::B"] }],
  ["a runtime that prep.packages may bring", { config: { runtime: "docker", prep: { packages: "docker.io" } } }],
  [
    "the node's own k3s, on a disk that has filled",
    { claimed: true, found: { ...withK3s, dataFilesystem: { ...disk, freeBytes: 0 } } },
  ],
  ["a k3s that is being adopted", { config: { adopt: true }, found: withK3s }],
])("%s is no finding", (_title, situation) => {
  expect(findings(situation)).toEqual([]);
});

describe("waivers", () => {
  test("have the names of the checks", () => {
    const unknown = WAIVABLE_CHECKS.filter((name) => !FAULTS.some(([check]) => check === name));
    expect(unknown).toEqual(["duplicate-address"]);
  });

  test("of the cluster and the node add up", () => {
    const nodes = { cp1: { ...server, preflight: { waive: "Memory" } } };
    expect(inputsOf({ nodes, preflight: { waive: ["clock"] } }).checks.waive).toEqual(["clock", "memory"]);
  });

  test("do not exist for a foreign k3s", () => {
    expect(mistakesIn({ ...minimal, preflight: { waive: "foreign-k3s" } })).toEqual([
      expect.stringContaining("must be one of"),
    ]);
  });
});
