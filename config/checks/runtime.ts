import type { ClusterConfig, NodeConfig } from "../cluster";
import { argumentOf } from "../flags";
import { originOf } from "../layers";
import { runtimeOf } from "../needs/container-runtime";
import type { Problem } from "../problems";
import { when } from "../problems";

/** What k3s does only for the containerd that it runs itself. */
function checkEmbeddedOnly(cluster: ClusterConfig): Problem[] {
  const external = cluster.nodes.filter((node) => runtimeOf(cluster, node).type !== "embedded");
  const [first] = external;
  if (!first) return [];
  const noneEmbedded = external.length === cluster.nodes.length;
  const useless =
    "applies only to k3s's embedded containerd, which no node runs; configure your runtime with prep.files instead";
  return [
    ...when(
      cluster.serverConfig["embedded-registry"],
      ["serverConfig", "embedded-registry"],
      `needs the embedded containerd on every node, but ${first.name} has another runtime`,
    ),
    ...when(
      noneEmbedded && Object.keys({ ...cluster.registries.mirrors, ...cluster.registries.configs }).length > 0,
      ["registries"],
      useless,
    ),
    ...when(noneEmbedded && cluster.proxy.containerdOnly, ["proxy", "containerdOnly"], useless),
  ];
}

function checkCgroupDriver(cluster: ClusterConfig, node: NodeConfig): Problem[] {
  const { cgroupDriver } = runtimeOf(cluster, node);
  const kubelets = argumentOf(node.flags["kubelet-arg"], "cgroup-driver");
  return when(
    cgroupDriver && kubelets && cgroupDriver !== kubelets,
    [...(node.runtime ? originOf(node, ({ runtime }) => runtime) : []), "runtime", "cgroupDriver"],
    `is ${cgroupDriver}, but a kubelet-arg of ${node.name} says ${kubelets}; remove that argument`,
  );
}

export function checkRuntime(cluster: ClusterConfig): Problem[] {
  const { proxy, serverConfig, oidc, secretsEncryption } = cluster;
  return [
    ...checkEmbeddedOnly(cluster),
    ...cluster.nodes.flatMap((node) => checkCgroupDriver(cluster, node)),
    ...when(
      !proxy.http && !proxy.https && (proxy.noProxy.length > 0 || proxy.containerdOnly),
      ["proxy"],
      "has no proxy URL; set http or https",
    ),
    ...when(
      secretsEncryption && serverConfig["secrets-encryption"] === false,
      ["serverConfig", "secrets-encryption"],
      "contradicts k3s:secretsEncryption; remove it",
    ),
    ...when(
      oidc && argumentOf(serverConfig["kube-apiserver-arg"], "authentication-config"),
      ["oidc"],
      "cannot be combined with the API server's authentication-config; describe the provider in that file instead",
    ),
  ];
}
