import { existsSync, statSync } from "node:fs";
import { isIPv6 } from "node:net";
import { familyOf } from "../addresses";
import type { ClusterConfig, NodeConfig } from "../cluster";
import { localPath } from "../local-path";
import type { Problem } from "../problems";
import type { PrepFile } from "../sections/prep";
import { dottedKey } from "../sections/prep";
import { FORWARDING, KUBELET_SYSCTLS } from "../sysctls";
import { ownFileRefusal } from "./own-files";

const LARGEST_FILE = 1024 * 1024;

/** What k3s or its kubelet sets at every start. */
function imposedSysctls({ network }: ClusterConfig): Record<string, string> {
  const forwarding = network.podCidr
    .map(familyOf)
    .flatMap((family) => [
      FORWARDING[family],
      ...["all", "default"].map((on) => `net.ipv${family}.conf.${on}.forwarding`),
    ]);
  return { ...KUBELET_SYSCTLS, ...Object.fromEntries(forwarding.map((key) => [key, "1"])) };
}

function checkSysctls(cluster: ClusterConfig, node: NodeConfig): Problem[] {
  const imposed = imposedSysctls(cluster);
  return (["sysctl", "sysctlMin"] as const).flatMap((map) =>
    Object.entries(node.prep[map]).flatMap(([key, value]) => {
      const needed = imposed[key];
      if (needed === undefined || (map === "sysctl" ? value === needed : Number(value) <= Number(needed))) return [];
      const shared = Object.entries(cluster.prep[map]).find(([k, v]) => dottedKey(k) === key && v.trim() === value);
      const path = shared ? ["prep", map, shared[0]] : ["nodes", node.name, "prep", map, key];
      return { path, message: `is ${value}, but Kubernetes requires ${needed}; remove it` };
    }),
  );
}

function checkIpv6(cluster: ClusterConfig, node: NodeConfig): Problem[] {
  if (!node.prep.disableIpv6) return [];
  const path = cluster.prep.disableIpv6 ? ["prep", "disableIpv6"] : ["nodes", node.name, "prep", "disableIpv6"];
  if (cluster.network.podCidr.some((range) => familyOf(range) === 6)) {
    return [{ path, message: "cannot be set, because k3s:network.podCidr has an IPv6 range" }];
  }
  const overIpv6 = typeof node.ssh.host === "string" && isIPv6(node.ssh.host);
  return overIpv6
    ? [{ path, message: `would make ${node.name} unreachable, because its host is an IPv6 address` }]
    : [];
}

function mistakeIn({ path, content, source }: PrepFile, earlier: PrepFile[]): string | undefined {
  if (earlier.some((other) => other.path === path)) return `lists ${path} a second time; remove one`;
  const tooLarge = "is larger than 1 MiB; install it from a package instead";
  if (typeof content === "string" && Buffer.byteLength(content) > LARGEST_FILE) return `the content ${tooLarge}`;
  if (source === undefined)
    return content ? undefined : "needs content or source; for an empty file, give an empty file as source";
  const found = existsSync(localPath(source)) ? statSync(localPath(source)) : undefined;
  if (!found?.isFile()) return `there is no file ${localPath(source)}`;
  return found.size > LARGEST_FILE ? `${source} ${tooLarge}` : undefined;
}

function checkFiles(files: PrepFile[], path: Problem["path"]): Problem[] {
  return files.flatMap((file, index) => {
    const message = mistakeIn(file, files.slice(0, index));
    return message ? { path: [...path, "prep", "files", index], message } : [];
  });
}

function checkOwners(cluster: ClusterConfig, node: NodeConfig): Problem[] {
  const own = node.prep.files.filter((file) => !cluster.prep.files.includes(file));
  return node.prep.files.flatMap((file) => {
    const message = ownFileRefusal(file.path, cluster, node);
    const path = own.includes(file)
      ? ["nodes", node.name, "prep", "files", own.indexOf(file)]
      : ["prep", "files", cluster.prep.files.indexOf(file)];
    return message ? { path, message } : [];
  });
}

export function checkPrep(cluster: ClusterConfig): Problem[] {
  const ofNode = (node: NodeConfig): Problem[] => [
    ...checkSysctls(cluster, node),
    ...checkIpv6(cluster, node),
    ...checkOwners(cluster, node),
    ...checkFiles(
      node.prep.files.filter((file) => !cluster.prep.files.includes(file)),
      ["nodes", node.name],
    ),
  ];
  const problems = [...checkFiles(cluster.prep.files, []), ...cluster.nodes.flatMap(ofNode)];
  // A mistake in the cluster's settings shows on every node.
  return [...new Map(problems.map((problem) => [JSON.stringify(problem.path), problem])).values()];
}
