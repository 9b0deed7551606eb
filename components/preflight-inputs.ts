import { apiPortOf } from "../config/cluster";
import { argumentOf } from "../config/flags";
import { runtimeOf } from "../config/needs/container-runtime";
import type { NodePlan } from "../config/needs/needs";
import { sortOf } from "../config/sections/mounts";
import type { PreflightInputs } from "../providers/host/preflight/inputs";
import { DOWNLOADER } from "../providers/host/preflight/programs";

/** A wider range, such as that of NodePorts, is only opened in the firewall, and not listened on as a whole. */
const WIDEST_LISTENED_RANGE = 16;

function expand(range: string): number[] {
  const [first = 0, last = first] = range.split("-").map(Number);
  return last - first < WIDEST_LISTENED_RANGE
    ? Array.from({ length: last - first + 1 }, (_, step) => first + step)
    : [];
}

/** What k3s's own parts listen on for each other. */
function internalPorts({ cluster, node, needs }: NodePlan): number[] {
  const isServer = node.role === "server";
  const balancer = needs.flags["lb-server-port"];
  return [
    10248,
    isServer ? apiPortOf(cluster) + 1 : typeof balancer === "number" ? balancer : 6444,
    ...(runtimeOf(cluster, node).type === "embedded" ? [10010] : []),
    ...(needs.flags["disable-kube-proxy"] || cluster.serverConfig["disable-kube-proxy"] ? [] : [10249, 10256]),
    ...(isServer ? [10257, 10258, 10259] : []),
    ...(isServer && cluster.datastore.type === "etcd" ? [2381, 2382] : []),
  ];
}

function programsOf({ cluster, node }: NodePlan): string[] {
  const { fetchOnNodes, folder } = cluster.artifacts;
  return [
    ...(fetchOnNodes && !folder ? [DOWNLOADER] : []),
    ...(node.prep.mounts.length > 0 ? ["find", "mount"] : []),
    ...(node.prep.mounts.some((mount) => sortOf(mount) === "disk") ? ["blkid", "lsblk", "wipefs"] : []),
  ];
}

export function preflightInputsOf(plan: NodePlan): PreflightInputs {
  const { cluster, node, needs } = plan;
  const { type, program, socket, service } = runtimeOf(cluster, node);
  const mayBeInstalledByUs = bringsSoftware(plan);
  return {
    adopt: cluster.adopt,
    waive: node.preflight.waive,
    dataDir: cluster.dataDir,
    cni: cluster.network.cni,
    ports: [
      ...needs.ports.flatMap(({ port, protocol }) => expand(port).map((one) => `${one}/${protocol}`)),
      ...internalPorts(plan).map((port) => `${port}/tcp`),
    ],
    overlayfs: type === "embedded" && (needs.flags.snapshotter ?? "overlayfs") === "overlayfs",
    allowsCgroupV1: argumentOf(needs.flags["kubelet-arg"], "fail-cgroupv1") === "false",
    nftables: argumentOf(needs.flags["kube-proxy-arg"], "proxy-mode") === "nftables",
    wireguard: needs.modules.includes("wireguard"),
    programs: mayBeInstalledByUs ? [] : programsOf(plan),
    packages: node.prep.packages,
    runtime: socket && !mayBeInstalledByUs ? { type, program, socket, service } : undefined,
  };
}

/** Whether something that comes after preflight could install a program or the container runtime. */
function bringsSoftware({ node }: NodePlan): boolean {
  return node.prep.packages.length > 0 || node.hooks.beforeInstall !== undefined;
}
