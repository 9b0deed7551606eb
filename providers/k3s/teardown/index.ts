// What k3s makes by itself. It is recorded before the first start, and removed by the ledger's undo.
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { parentsOf } from "../../ledger/directory";
import type { Item } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import type { InstallInputs } from "../inputs";
import { dataDirOf } from "../inputs";
import { CONFIG_DIRECTORY, NODE_DIRECTORY, unitOf } from "../layout";
import { kernelSettingsKind } from "./kernel-settings";
import { mountsKind } from "./mounts";
import { networkKind } from "./network";
import { processesKind } from "./processes";
import { treeKind } from "./tree";

const TREES = [
  CONFIG_DIRECTORY,
  NODE_DIRECTORY,
  "/var/lib/kubelet",
  "/var/lib/cni",
  "/var/log/pods",
  "/var/log/containers",
  "/usr/libexec/kubernetes",
  "/run/k3s",
  "/run/flannel",
];

/** On an `adopted` node, what k3s has made already counts as made for us. */
export function traces(inputs: InstallInputs, adopted: boolean): Item[] {
  const { directories, keepData, sharedKernel, ...network } = inputs.teardown;
  const dataDir = dataDirOf(inputs);
  // Someone may have put images or manifests there beforehand, which must not shelter what k3s adds beside them.
  const data = [dataDir, `${dataDir}/agent`, `${dataDir}/server`];
  const trees = [...new Set([...data, DEFAULT_DATA_DIRECTORY, ...TREES, ...directories])];
  return [
    ...trees.flatMap((path) => [
      ...parentsOf(path),
      item(treeKind, path, { keep: keepData && data.includes(path), adopted: adopted && !directories.includes(path) }),
    ]),
    item(kernelSettingsKind, "k3s", { hostWide: !sharedKernel }),
    item(networkKind, dataDir, { ...network, adopted }),
    item(mountsKind, "k3s", { adopted, under: directories.filter((path) => /^(\/var)?\/run\//.test(path)) }),
    item(processesKind, unitOf(inputs.role), null),
  ];
}
