import { expect, test } from "vitest";
import { parseSurvey } from "../../../providers/host/preflight/survey";

const NOW = 1_800_000_000_000;
const parse = (output: string) => parseSurvey(output, NOW, NOW + 4000);

test("reads a machine's answer", () => {
  expect(
    parse(`@@ clock
1800000002
@@ memory
MemTotal:        2014256 kB
@@ filesystem
ext4 1000 rw
xfs 52428800 rw,noexec
@@ zfs
@@ cgroup2
v2 cpuset cpu io memory pids
@@ cgroup1
@@ model
Raspberry Pi
@@ sockets
tcp:   0: 00000000:0016 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 1
tcp:   1: 00000000:0050 00000000:0000 07 00000000:00000000 00:00000000 00000000     0        0 2
tcp6:   0: 00000000000000000000000000000000:192B 00000000000000000000000000000000:0000 0A 0
udp: 1234: 00000000:2118 00000000:0000 07 00000000:00000000 00:00000000 00000000     0        0 3
@@ addresses
2: eth0    inet 192.0.2.11/24 brd 192.0.2.255 scope global eth0\\       valid_lft forever
@@ kubernetes
/etc/systemd/system/k3s.service
a running kubelet
@@ cni
1000 /opt/cni/bin
0 /etc/cni/net.d
`),
  ).toMatchObject({
    clockSkewSeconds: 0,
    memoryBytes: 2014256 * 1024,
    dataFilesystem: { type: "xfs", freeBytes: 52428800, options: ["rw", "noexec"] },
    cgroupVersion: 2,
    controllers: ["cpuset", "cpu", "io", "memory", "pids"],
    isRaspberryPi: true,
    listening: ["22/tcp", "6443/tcp", "8472/udp"],
    addresses: ["192.0.2.11"],
    k3s: ["/etc/systemd/system/k3s.service"],
    kubelet: ["a running kubelet"],
    cniDirectoriesOfOthers: ["/opt/cni/bin"],
  });
});

test("reads the controllers of cgroup v1", () => {
  const { cgroupVersion, controllers } = parse(
    "@@ cgroup1\n/sys/fs/cgroup/cpu,cpuacct/tasks\n/sys/fs/cgroup/pids/tasks\n",
  );
  expect([cgroupVersion, controllers]).toEqual([1, ["cpu", "cpuacct", "pids"]]);
});

test("a slow answer is no clock skew", () => {
  const skewAt = (seconds) => parse(`@@ clock\n${NOW / 1000 + seconds}\n`).clockSkewSeconds;
  expect([-60, 0, 4, 64].map(skewAt)).toEqual([-60, 0, 0, 60]);
});

test("what a machine cannot say is unknown, not wrong", () => {
  expect(parse("")).toMatchObject({ addresses: undefined, dataFilesystem: undefined, memoryBytes: undefined });
});
