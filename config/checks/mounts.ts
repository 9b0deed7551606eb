import type { ClusterConfig, NodeConfig } from "../cluster";
import { allLayers } from "../cluster";
import type { Layer } from "../layers";
import { originOfItem } from "../layers";
import type { Problem } from "../problems";
import { when } from "../problems";
import { inMountOrder, isWithin } from "../sections/mounts";

function checkRepeats({ path, settings }: Layer): Problem[] {
  const paths = settings.prep?.mounts.map((mount) => mount.path) ?? [];
  return paths.flatMap((each, index) =>
    when(paths.indexOf(each) < index, [...path, "prep", "mounts", index], `lists ${each} a second time; remove one`),
  );
}

function checkNode({ dataDir }: ClusterConfig, node: NodeConfig): Problem[] {
  const { mounts } = node.prep;
  const ordered = inMountOrder(mounts);
  const ofPrograms = ordered.findLast(({ path }) => isWithin(`${dataDir}/data`, path));
  return mounts.flatMap((mount) => {
    const path = originOfItem(node, "mounts", mount);
    const barring = mount === ofPrograms && mount.options?.find((option) => option === "noexec" || option === "ro");
    return [
      ...when(!ordered.includes(mount), path, "waits for mounts that bind each other's directories; change a source"),
      ...when(
        barring,
        [...path, "options"],
        `has ${barring}, but k3s unpacks and runs its programs in ${dataDir}; remove it`,
      ),
    ];
  });
}

export function checkMounts(cluster: ClusterConfig): Problem[] {
  return [...allLayers(cluster).flatMap(checkRepeats), ...cluster.nodes.flatMap((node) => checkNode(cluster, node))];
}
