import type { ClusterConfig, NodeConfig } from "../cluster";
import type { ContainerRuntime } from "../sections/container-runtime";
import { KNOWN_RUNTIMES } from "../sections/container-runtime";
import { derive } from "../values";
import { toYaml } from "../yaml-file";
import { definedFlags } from "./k3s";
import type { NeededFile, NeedsOf } from "./needs";

/** The node's runtime, with the usual socket and service filled in. */
export function runtimeOf(cluster: ClusterConfig, node: NodeConfig): ContainerRuntime & { program?: string } {
  const given = node.runtime ?? cluster.runtime;
  return given.type === "embedded" || given.type === "cri" ? given : { ...KNOWN_RUNTIMES[given.type], ...given };
}

export function needsCniPlugins(cluster: ClusterConfig, node: NodeConfig): boolean {
  return (
    cluster.cniPlugins.enabled ?? (runtimeOf(cluster, node).type !== "embedded" || cluster.network.cni !== "flannel")
  );
}

export const containerRuntimeNeeds: NeedsOf = (cluster, node) => {
  const { type, socket } = runtimeOf(cluster, node);
  const isImplied = socket === undefined || (type === "docker" && socket === KNOWN_RUNTIMES.docker.socket);
  return {
    flags: definedFlags({
      docker: type === "docker" || undefined,
      "container-runtime-endpoint": isImplied ? undefined : `unix://${socket}`,
    }),
    // Held by the install too, so that switching the standard plugins off does not take the CNI's own along.
    directories: cluster.network.cni === "flannel" ? [] : ["/opt/cni/bin"],
  };
};

const FOLDER = "/etc/rancher/k3s";

export const registryNeeds: NeedsOf = (cluster, node) => {
  const { mirrors, configs } = cluster.registries;
  if (runtimeOf(cluster, node).type !== "embedded" || Object.keys({ ...mirrors, ...configs }).length === 0) return {};

  const files: Record<string, NeededFile> = {};
  const withPaths = Object.entries(configs).map(([registry, { auth, tls }]) => {
    const { ca, cert, key, ...onNodes } = tls ?? {};
    const paths = Object.entries({ ca, cert, key }).flatMap(([part, content]) => {
      if (!content) return [];
      const path = `${FOLDER}/registries/${registry.replace(/[*[\]:]/g, "_")}-${part}.pem`;
      files[path] = { content, secret: part === "key" };
      return [[`${part}_file`, path] as const];
    });
    return [registry, { auth, tls: tls && { ...onNodes, ...Object.fromEntries(paths) } }] as const;
  });
  // A mirror's URL can hold a password too, so the file is always a secret.
  const content = derive({ mirrors, configs: Object.fromEntries(withPaths) }, toYaml);
  return { files: { ...files, [`${FOLDER}/registries.yaml`]: { content, secret: true } } };
};
