// What the addons and static pods ask of k3s and the nodes.
import type { ClusterConfig, NodeConfig } from "../../config/cluster";
import { staticPodFile } from "../../config/k3s-conventions";
import { originOf } from "../../config/layers";
import type { NeededFile, NeedsOf } from "../../config/needs/needs";
import { mergeNeeds } from "../../config/needs/needs";
import type { Problem } from "../../config/problems";
import type { Later } from "../../config/values";
import { addonsOf } from "./catalog";
import { flannelBackend } from "./network/flannel";
import type { KubeObject } from "./objects/object";
import { readerInto } from "./objects/reader";
import { toYaml } from "./objects/resources";

export function staticPodsOf(node: NodeConfig, problems: Problem[] = []): [string, KubeObject][] {
  const read = readerInto(problems);
  return Object.entries(node.staticPods).flatMap(([name, source]): [string, KubeObject][] => {
    const path = [...originOf(node, ({ staticPods }) => staticPods?.[name]), "staticPods", name];
    const known = problems.length;
    const [pod, ...more] = typeof source === "string" ? read.files(path, [source]) : read.objects(path, [source]);
    if (pod?.kind === "Pod" && more.length === 0) return [[name, pod]];
    if (problems.length === known) problems.push({ path, message: "must be exactly one Pod" });
    return [];
  });
}

/** A static pod cannot refer to a Secret, so it often holds one. */
function fileOf(pod: KubeObject): NeededFile {
  return { content: toYaml(pod), secret: true, restarts: false };
}

const staticPodNeeds: NeedsOf = ({ dataDir }, node) => ({
  files: Object.fromEntries(staticPodsOf(node).map(([name, pod]) => [staticPodFile(dataDir, name), fileOf(pod)])),
});

export const addonNeeds: NeedsOf = (cluster, node) =>
  mergeNeeds(...addonsOf(cluster).map((addon) => addon.needs?.(node) ?? {}), staticPodNeeds(cluster, node));

/** The control-plane address that an addon provides, if any. */
export function virtualAddress({ network }: ClusterConfig): Later<string> | undefined {
  return network.vip?.address;
}

/** Settings that a live cluster cannot change: nodes would keep the old routes and rules until they reboot. */
export function fixedByAddons(cluster: ClusterConfig): Record<string, string> {
  const { cni, cilium } = cluster.network;
  if (cni === "flannel") return { "network.flannel.backend": flannelBackend(cluster) };
  return cni === "cilium" ? { "network.cilium.kubeProxyReplacement": String(cilium.kubeProxyReplacement) } : {};
}
