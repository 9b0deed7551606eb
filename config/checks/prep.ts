import { existsSync, statSync } from "node:fs";
import { isIPv6 } from "node:net";
import { familyOf } from "../addresses";
import type { ClusterConfig, NodeConfig } from "../cluster";
import { allLayers } from "../cluster";
import type { Layer } from "../layers";
import { originOf, originOfItem } from "../layers";
import { localPath } from "../local-path";
import type { Problem } from "../problems";
import type { Settings } from "../sections/node";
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
      const spelling = ({ prep }: Partial<Settings>): string | undefined =>
        Object.keys(prep?.[map] ?? {}).findLast((written) => dottedKey(written) === key);
      const written = node.layers.map(({ settings }) => spelling(settings)).findLast(Boolean) ?? key;
      const path = [...originOf(node, spelling), "prep", map, written];
      return { path, message: `is ${value}, but Kubernetes requires ${needed}; remove it` };
    }),
  );
}

function checkIpv6(cluster: ClusterConfig, node: NodeConfig): Problem[] {
  if (!node.prep.disableIpv6) return [];
  const path = [...originOf(node, ({ prep }) => prep?.disableIpv6), "prep", "disableIpv6"];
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

function checkFiles({ path, settings }: Layer): Problem[] {
  const files = settings.prep?.files ?? [];
  return files.flatMap((file, index) => {
    const message = mistakeIn(file, files.slice(0, index));
    return message ? { path: [...path, "prep", "files", index], message } : [];
  });
}

function checkOwners(cluster: ClusterConfig, node: NodeConfig): Problem[] {
  return node.prep.files.flatMap((file) => {
    const message = ownFileRefusal(file.path, cluster, node);
    return message ? { path: originOfItem(node, "files", file), message } : [];
  });
}

export function checkPrep(cluster: ClusterConfig): Problem[] {
  const ofNode = (node: NodeConfig): Problem[] => [
    ...checkSysctls(cluster, node),
    ...checkIpv6(cluster, node),
    ...checkOwners(cluster, node),
  ];
  const problems = [...allLayers(cluster).flatMap(checkFiles), ...cluster.nodes.flatMap(ofNode)];
  // A mistake in shared settings shows on every node, and its message may name the node.
  return [...new Map(problems.map((problem) => [JSON.stringify(problem.path), problem])).values()];
}
