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
12800 4096
/var/lib/my data/k3s
@@ mounts
21 1 254:1 / / rw shared:1 - ext4 /dev/vda1 rw
22 21 254:2 / /var/lib/my\\040data rw - ext4 /dev/vdb rw
23 22 254:3 / /var/lib/my\\040data rw,noexec shared:2 master:1 - xfs /dev/vdc rw
24 21 254:4 / /var/lib/my\\040data/k rw - tmpfs none rw
@@ programs
flock
curl or wget
@@ image
read-only
installer rpm-ostree
package nfs-utils
selinux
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
    missingPrograms: ["flock", "curl or wget"],
    image: { installer: "rpm-ostree", missingPackages: ["nfs-utils"], lacksSelinuxPolicy: true },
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

test("cgroups that OpenRC has yet to mount are unknown", () => {
  expect(parse("@@ cgroup1\n@@ cgroupService\n/etc/init.d/cgroups\n").cgroupVersion).toBeUndefined();
});

test("a slow answer is no clock skew", () => {
  const skewAt = (seconds) => parse(`@@ clock\n${NOW / 1000 + seconds}\n`).clockSkewSeconds;
  expect([-60, 0, 4, 64].map(skewAt)).toEqual([-60, 0, 0, 60]);
});

test("what a machine cannot say is unknown, not wrong", () => {
  expect(parse("")).toMatchObject({ addresses: undefined, dataFilesystem: undefined, memoryBytes: undefined });
});
