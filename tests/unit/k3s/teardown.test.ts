import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { parseMountInfo } from "../../../providers/host/os/mounts";
import { markedLines, removalOf } from "../../../providers/host/teardown/iptables";
import { mountsKind, mountsToRemove } from "../../../providers/host/teardown/mounts";
import { matchingLinks } from "../../../providers/host/teardown/network";
import { planRemoval } from "../../../providers/host/teardown/tree";

describe("mounts", () => {
  test("are read with their spaces", () => {
    expect(parseMountInfo("36 35 98:0 / /mnt/my\\040disk rw - ext4 /dev/sda rw\n")).toEqual(["/mnt/my disk"]);
  });

  test("of pods go, newest first, and the owner's stay", () => {
    const pod = "/var/lib/kubelet/pods/a/volumes/v";
    const mounts = [
      "/",
      "/var/lib/kubelet",
      "/var/lib/kubelet-old",
      "/run/netns",
      "/run/netns/vpn",
      "/run/netns/cni-1",
      pod,
      "/run/k3s/x",
    ];
    expect(mountsToRemove(mounts, { under: [], before: ["/var/lib/kubelet"] })).toEqual([
      "/run/k3s/x",
      pod,
      "/run/netns/cni-1",
    ]);
  });

  test("of a dead server are detached without being looked at, and hold up no other", () => {
    const [dead, live] = ["/var/lib/kubelet/pods/a/dead", "/var/lib/kubelet/pods/a/live"];
    const { script } = mountsKind.undo("mounts", { mounts: [live, dead], realFolders: [] }, { under: [], before: [] });
    // Shows each command that has a deadline, and lets those on the dead mount run out.
    const stubs = `timeout() { shift 3; echo "$*"; [ "$4" != ${dead} ] || return 137; }; PATH=/nowhere`;
    expect(execFileSync("sh", ["-ec", `${stubs}\n${script}`], { encoding: "utf8" }).split("\n")).toEqual([
      `umount -c -i ${dead}`,
      `umount -c -i -l ${dead}`,
      `umount -c -i ${live}`,
      "",
    ]);
  });
});

describe("a directory that k3s filled", () => {
  const found = {
    realPath: "/d",
    names: ["agent", "lost+found", "storage"],
    mounts: ["/", "/d", "/d/storage/nfs", "/data"],
  };

  test("keeps what was there before, and whatever holds a mount", () => {
    expect(planRemoval(found, ["lost+found"])).toEqual({ doomed: ["/d/agent"], mounted: ["/d/storage/nfs"] });
  });

  test("is not emptied when a disk has been mounted over it since", () => {
    expect(planRemoval(found, undefined)).toEqual({ doomed: [], mounted: ["/d"] });
  });
});

describe("iptables rules", () => {
  const podman = "*nat\n:POSTROUTING ACCEPT [0:0]\n:CNI-podman - [0:0]\n-A POSTROUTING -j CNI-podman\n";
  const saved = `${podman}:KUBE-SERVICES - [0:0]\n-A POSTROUTING -j DOCKER\n-A POSTROUTING -j KUBE-SERVICES\n-A KUBE-SERVICES -j RETURN\nCOMMIT\n`;
  const marks = ["KUBE-", "CNI-"];

  test("are removed when they are marked and new", () => {
    expect(removalOf(saved, marks, markedLines(podman, marks))).toBe(
      "*nat\n-D POSTROUTING -j KUBE-SERVICES\n-F KUBE-SERVICES\n-X KUBE-SERVICES\nCOMMIT\n",
    );
  });

  test("are not touched when there are none", () => {
    expect(removalOf(podman, marks, markedLines(podman, marks))).toBe("");
  });
});

test("a bridge's ports go before it, and other links stay", () => {
  const listing =
    "2: eth0@if9: <UP> mtu 1500\n3: cni0: <UP>\n4: flannel.1: <UP>\n5: veth1@if2: <UP> master cni0 state UP\n6: veth2@if3: <UP> master docker0";
  expect(matchingLinks(listing, ["cni0", "flannel*"])).toEqual(["veth1", "cni0", "flannel.1"]);
});
