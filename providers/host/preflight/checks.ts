// Each check is a pure function of what was found on one machine. What preparation will fix is no finding.
import coerce from "semver/functions/coerce";
import { canonicalHost } from "../../../config/addresses";
import type { WaivableCheck } from "../../../config/sections/runtime";
import { minorOf } from "../../../config/version";
import type { Facts } from "../../ssh/facts";
import { architectureOf } from "../artifacts/release";
import { notInstalled } from "../runtime/installed";
import type { Candidate } from "./inputs";
import type { Finding } from "./report";
import type { Survey } from "./survey";

export interface Case extends Candidate {
  facts: Facts;
  found: Survey;
  /** The node's addresses in the cluster. */
  addresses: string[];
  /** Whether the machine is already this node, so that a k3s on it is ours. */
  claimed: boolean;
}

type Check = (examined: Case) => Pick<Finding, "problem" | "fix"> | false | undefined;

const MIB = 2 ** 20;
/** k3s asks for 2 GB and 512 MB, and the kernel keeps some of that for itself. */
const LEAST_MEMORY_MIB = { server: 1500, agent: 400 };
const LEAST_DISK_MIB = 1024;
const MOST_CLOCK_SKEW_SECONDS = 30;
const NO_OVERLAY_ON = /^(overlay|nfs4?|cifs|smb3|ecryptfs|vfat|exfat|ntfs3?|9p|ramfs|fuse(blk|\..*)?)$/;

const isOlder = (version: string, least: string): boolean => coerce(version)?.compare(coerce(least) ?? least) === -1;
const list = (items: string[]): string => new Intl.ListFormat("en").format(new Set(items));

const systemd: Check = ({ facts }) =>
  facts.systemd === undefined &&
  !facts.openrc && {
    problem: "neither systemd nor OpenRC is running",
    fix: "Use a distribution that boots with one of them.",
  };

const programs: Check = ({ found: { missingPrograms } }) =>
  missingPrograms.length > 0 && {
    problem: `it lacks ${list(missingPrograms)}`,
    fix: "Install what is missing with its package manager.",
  };

function howToInstall(installer: string | undefined, names: string[]): string {
  if (!installer) return "Add what is missing to its image, or as a system extension.";
  const command = installer === "rpm-ostree" ? "rpm-ostree install" : "transactional-update pkg install";
  return `Run \`${command} ${names.join(" ")}\` there, and reboot it.`;
}

const packages: Check = ({ found: { image } }) =>
  image &&
  image.missingPackages.length > 0 && {
    problem: `its /usr is read-only, so ${list(image.missingPackages)} of prep.packages cannot be installed`,
    fix: `${howToInstall(image.installer, image.missingPackages)} Or shorten the list for this node.`,
  };

const selinux: Check = ({ found: { image } }) =>
  image?.lacksSelinuxPolicy && {
    problem: "SELinux is enforcing, and k3s-selinux is not installed",
    fix: `Add the repository of k3s-selinux, at rpm.rancher.io. ${howToInstall(image.installer, ["k3s-selinux"])}`,
  };

const architecture: Check = ({ facts }) =>
  (!architectureOf(facts.architecture) || /^armv[456]/.test(facts.architecture)) && {
    problem: `k3s has no build for ${facts.architecture}`,
    fix: "Use an amd64, arm64 or ARMv7 machine.",
  };

const memory: Check = ({ role, found: { memoryBytes = Infinity } }) =>
  memoryBytes < LEAST_MEMORY_MIB[role] * MIB && {
    problem: `it has ${Math.floor(memoryBytes / MIB)} MiB of memory`,
    fix: `Give it ${role === "server" ? "2 GB, or make it an agent" : "512 MB or more"}.`,
  };

const disk: Check = ({ checks, found: { dataFilesystem } }) =>
  dataFilesystem &&
  dataFilesystem.freeBytes < LEAST_DISK_MIB * MIB && {
    problem: `only ${Math.floor(dataFilesystem.freeBytes / MIB)} MiB are free for ${checks.dataDir}`,
    fix: `Free at least ${LEAST_DISK_MIB} MiB, or set k3s:dataDir to a place on a larger disk.`,
  };

const readOnly: Check = ({ found }) =>
  found.readOnly.length > 0 && {
    problem: `${list(found.readOnly)} cannot be written`,
    fix: "Mount it read-write.",
  };

const noexec: Check = ({ checks, found }) =>
  found.dataFilesystem?.options.includes("noexec") && {
    problem: `${checks.dataDir} is on a noexec mount, and k3s runs its programs from there`,
    fix: "Mount it with exec, or set k3s:dataDir to another place.",
  };

// In a container, preparation tries the snapshotters and picks one that works.
const overlayfs: Check = ({ checks, facts, found: { dataFilesystem, zfsVersion = "" } }) => {
  const type = dataFilesystem?.type ?? "";
  const isOldZfs = type === "zfs" && isOlder(zfsVersion, "2.2");
  if (!checks.overlayfs || facts.container || !(isOldZfs || NO_OVERLAY_ON.test(type))) return undefined;
  return {
    problem: `${checks.dataDir} is on ${isOldZfs ? `ZFS ${zfsVersion}` : type}, which cannot hold overlayfs`,
    fix: "Put it on ext4 or XFS, or set the k3s flag snapshotter: native for this node.",
  };
};

const cgroupVersion: Check = ({ version, checks, facts, found }) =>
  found.cgroupVersion === 1 &&
  minorOf(version) >= 35 &&
  !checks.allowsCgroupV1 && {
    problem: `it uses cgroup v1, which the kubelet of ${version} refuses`,
    fix:
      `Boot ${facts.container ? "its host" : "it"} with systemd.unified_cgroup_hierarchy=1, ` +
      "or add fail-cgroupv1=false to its kubelet-arg.",
  };

const cgroupControllers: Check = ({ facts, found }) => {
  const enabledByPrep = found.isRaspberryPi && !facts.container ? ["cpuset", "memory"] : [];
  const missing = ["cpu", "cpuset", "memory", "pids"].filter(
    (one) => ![...found.controllers, ...enabledByPrep].includes(one),
  );
  return (
    found.cgroupVersion &&
    missing.length > 0 && {
      problem: `its cgroups lack ${list(missing)}`,
      fix: facts.container
        ? "Delegate those controllers to the container on its host."
        : `Boot it with ${missing.map((one) => `cgroup_enable=${one}`).join(" ")}, or with a kernel that has them.`,
    }
  );
};

const kernel: Check = ({ checks, facts, found }) => {
  const floors = [
    // RHEL 8's 4.18 has what Cilium needs.
    { feature: "Cilium", least: "5.10", applies: checks.cni === "cilium" && !facts.kernel.includes(".el8") },
    { feature: "kube-proxy's nftables mode", least: "5.13", applies: checks.nftables },
    { feature: "WireGuard", least: "5.6", applies: checks.wireguard && !found.hasWireguard },
  ].filter(({ least, applies }) => applies && isOlder(facts.kernel, least));
  return (
    floors.length > 0 && {
      problem: `its kernel is ${facts.kernel}, and ${list(floors.map((one) => `${one.feature} needs ${one.least}`))}`,
      fix: "Upgrade the kernel.",
    }
  );
};

const clock: Check = ({ found: { clockSkewSeconds: skew } }) =>
  Math.abs(skew) > MOST_CLOCK_SKEW_SECONDS && {
    problem: `its clock is ${Math.abs(skew)} s ${skew > 0 ? "ahead of" : "behind"} that of the machine running Pulumi`,
    fix: "Set whichever is wrong, as with `timedatectl set-ntp true`. Certificates and leases depend on it.",
  };

const ports: Check = ({ checks, found }) => {
  const taken = checks.ports.filter((port) => found.listening.includes(port));
  return (
    taken.length > 0 && {
      problem: `something already listens on ${list(taken)}`,
      fix: "Stop it or move it to another port; `ss -lntup` names it.",
    }
  );
};

const address: Check = ({ node, addresses, found }) => {
  const own = found.addresses?.map(canonicalHost);
  const foreign = addresses.filter((one) => own && !own.includes(canonicalHost(one)));
  return (
    foreign.length > 0 && {
      problem: `its node address ${list(foreign)} is on none of its interfaces`,
      fix: `Set k3s:nodes.${node.name}.address to one that is. An address behind NAT goes in the flag node-external-ip.`,
    }
  );
};

const leftovers: Check = ({ checks, found }) =>
  !checks.adopt &&
  found.leftovers.length > 0 && {
    problem: `an earlier k3s left ${list(found.leftovers)}`,
    fix: "If that is this cluster's, as after removal.keepData, waive this check. Otherwise move it away.",
  };

const cniOwner: Check = ({ found: { cniDirectoriesOfOthers: directories } }) =>
  directories.length > 0 && {
    problem: `Cilium cannot write to ${list(directories)}, which root does not own`,
    fix: `Run \`chown root: ${directories.join(" ")}\`.`,
  };

const runtime: Check = ({ checks, found }) => checks.runtime && !found.hasRuntime && notInstalled(checks.runtime);

const foreignK3s: Check = ({ checks, found }) =>
  !checks.adopt &&
  found.k3s.length > 0 && {
    problem: `it has a k3s that this stack did not install (${list(found.k3s)})`,
    fix: "To take it over, use `k3s-pulumi import` or set k3s:adopt. Otherwise uninstall it first.",
  };

const foreignKubelet: Check = ({ checks, found }) =>
  !checks.adopt &&
  found.kubelet.length > 0 && {
    problem: `it is a node of another Kubernetes (${list(found.kubelet)})`,
    fix: "Remove it from that cluster, and stop and disable its kubelet.",
  };

type Checks = Partial<Record<WaivableCheck | "foreign-k3s" | "foreign-kubelet", Check>>;

/** A new release, address or feature can break these on a node that has been running well. */
const ALWAYS: Checks = {
  "cgroup-version": cgroupVersion,
  kernel,
  clock,
  address,
  "cni-owner": cniOwner,
  runtime,
  programs,
  packages,
};

const BEFORE_THE_CLAIM: Checks = {
  "foreign-k3s": foreignK3s,
  "foreign-kubelet": foreignKubelet,
  systemd,
  architecture,
  memory,
  disk,
  "read-only": readOnly,
  selinux,
  noexec,
  "cgroup-controllers": cgroupControllers,
};

/** Where there is a k3s, these would only find its own ports and files, and a snapshotter that it has chosen. */
const WITHOUT_K3S: Checks = { ports, leftovers, overlayfs };

export function checkMachine(examined: Case): Finding[] {
  const { claimed, found, node } = examined;
  const checks = { ...(!claimed && BEFORE_THE_CLAIM), ...(!claimed && !found.k3s[0] && WITHOUT_K3S), ...ALWAYS };
  return Object.entries(checks).flatMap(([check, run]) => {
    const result = run(examined);
    return result ? [{ node: node.name, check, ...result }] : [];
  });
}
