import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256 } from "../../../providers/common/fingerprint";
import type { Lab } from "../../lab/harness";
import { flavourSuite } from "../support/flavours";

const IMAGES = "/var/lib/rancher/k3s/agent/images";
const KERNEL = `grep -c ^/ /proc/swaps; grep -c ^wireguard /proc/modules; sysctl -n net.ipv4.ip_forward
  grep -c ' /sys/fs/cgroup cgroup2 ' /proc/mounts; :`;

async function kernelState(lab: Lab) {
  const [swaps, wireguard, forwarding, cgroups] = (await lab.exec("agent1", KERNEL)).split("\n").map(Number);
  return { swaps, wireguard, forwarding, cgroups };
}

flavourSuite("an arm64 agent of an x86-64 server", {
  nodes: { server1: {}, agent1: { flavour: "arm64", settings: { prep: { modules: ["wireguard"] } } } },

  beforeInstall(lab) {
    test("it is an arm64 machine with swap, whose cgroups are not mounted yet", async () => {
      expect(await lab.exec("agent1", "uname -m")).toBe("aarch64\n");
      expect(await kernelState(lab)).toEqual({ swaps: 1, wireguard: 0, forwarding: 0, cgroups: 0 });
    });
  },

  whileInstalled(lab) {
    test.each([
      ["server1", "k3s", "k3s-airgap-images-amd64.tar.zst"],
      ["agent1", "k3s-arm64", "k3s-airgap-images-arm64.tar.zst"],
    ])("%s has %s and %s", async (node, binary, archive) => {
      const hashOf = async (asset: string) =>
        sha256(await readFile(join(lab.mirrorDir, lab.versions.olderPatch, asset)));
      expect(await lab.exec(node, `sha256sum /usr/local/bin/k3s ${IMAGES}/*.tar*`)).toBe(
        `${await hashOf(binary)}  /usr/local/bin/k3s\n${await hashOf(archive)}  ${IMAGES}/${archive}\n`,
      );
    });

    // The refresh after the suite's reboot finds these as drift if they are lost.
    test("its kernel is prepared, and OpenRC has mounted the cgroups", async () => {
      expect(await kernelState(lab)).toEqual({ swaps: 0, wireguard: 1, forwarding: 1, cgroups: 1 });
    });
  },
});
