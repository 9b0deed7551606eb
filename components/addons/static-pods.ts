import type { NodeConfig } from "../../config/cluster";
import type { NeededFile, NeedsOf } from "../../config/needs/needs";
import type { Problem } from "../../config/problems";
import type { KubeObject } from "./objects/object";
import { readerInto } from "./objects/reader";
import { toYaml } from "./objects/yaml";

export function staticPodsOf(node: NodeConfig, problems: Problem[] = []): [string, KubeObject][] {
  const read = readerInto(problems);
  return Object.entries(node.staticPods).flatMap(([name, source]): [string, KubeObject][] => {
    const [path, known] = [["nodes", node.name, "staticPods", name], problems.length];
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

export const staticPodNeeds: NeedsOf = ({ dataDir }, node) => ({
  files: Object.fromEntries(
    staticPodsOf(node).map(([name, pod]) => [`${dataDir}/agent/pod-manifests/${name}.yaml`, fileOf(pod)]),
  ),
});
