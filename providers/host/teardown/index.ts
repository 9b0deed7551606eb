// What k3s makes by itself. It is recorded before the first start, and removed by the ledger's undo.
import { posix } from "node:path";
import * as z from "zod";
import { argumentOf } from "../../../config/flags";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { parentsOf } from "../../ledger/directory";
import type { Item, Kind } from "../../ledger/kind";
import { item, UNDO_STAGE } from "../../ledger/kind";
import type { Ledger } from "../../ledger/ledger";
import { CONFIG_DIRECTORY, NODE_DIRECTORY, serviceOf } from "../k3s/paths";
import type { InstallInputs } from "../k3s/settings";
import { dataDirOf } from "../k3s/settings";
import { servicesOf } from "../os/services";
import { kernelSettingsKind } from "./kernel-settings";
import { mountsKind } from "./mounts";
import { networkKind } from "./network";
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

const POD_DIRECTORY = "/var/lib/kubelet/pods";

/** The kubelet's directory, if `root-dir` moves it. */
export function movedKubeletRoots({ config }: InstallInputs): string[] {
  const root = argumentOf(config["kubelet-arg"], "root-dir");
  return root && posix.isAbsolute(root) && !TREES.includes(posix.resolve(root)) ? [posix.resolve(root)] : [];
}

/**
 * A folder that was there beforehand must not shelter what k3s adds to it. Someone may have put images or manifests in
 * the data directory, and the k3s-selinux package makes the deeper ones, and the kubelet's `pods`, to label them.
 */
function dataTrees(inputs: InstallInputs): string[] {
  const dataDir = dataDirOf(inputs);
  return [dataDir, `${dataDir}/agent`, `${dataDir}/server`, ...labelledTrees(dataDir)];
}

function labelledTrees(dataDir: string): string[] {
  const snapshotter = "agent/containerd/io.containerd.snapshotter.v1.overlayfs";
  return ["data", "agent/containerd", snapshotter, `${snapshotter}/snapshots`].map((path) => `${dataDir}/${path}`);
}

/** Has undo leave those of the data directories that are in the ledger. */
export function keptData(inputs: InstallInputs, ledger: Ledger): Item[] {
  const recorded = ledger.saved(treeKind);
  return dataTrees(inputs)
    .filter((path) => recorded.has(path))
    .map((path) => item(treeKind, path, { keep: true }));
}

/** On an `adopted` node, what k3s has made already counts as made for us. */
export function teardownItems(inputs: InstallInputs, adopted: boolean): Item[] {
  const { directories, keepData, sharedKernel, ...network } = inputs.teardown;
  const dataDir = dataDirOf(inputs);
  const data = dataTrees(inputs);
  const trees = [...new Set([...data, DEFAULT_DATA_DIRECTORY, ...TREES, POD_DIRECTORY, ...directories])];
  // The folders above these are trees themselves, and k3s makes them.
  const inner = [...labelledTrees(dataDir), POD_DIRECTORY];
  const runtimeState = directories.filter((path) => /^(\/var)?\/run\//.test(path));
  const podMounts = movedKubeletRoots(inputs).flatMap((root) => [`${root}/pods`, `${root}/plugins`]);
  return [
    ...trees.flatMap((path) => [
      ...(inner.includes(path) ? [] : parentsOf(path)),
      item(treeKind, path, { keep: keepData && data.includes(path), adopted: adopted && !directories.includes(path) }),
    ]),
    item(kernelSettingsKind, "k3s", { hostWide: !sharedKernel }),
    item(networkKind, dataDir, { ...network, adopted, bundledTools: inputs.config["prefer-bundled-bin"] === true }),
    item(mountsKind, "k3s", { adopted, under: [...runtimeState, ...podMounts] }),
    item(processesKind, serviceOf(inputs.role), null),
  ];
}

/** The k3s service, named by the id, and every container that it started. */
export const processesKind: Kind<null, null, null> = {
  name: "k3s-processes",
  saved: z.null(),
  undoStage: UNDO_STAGE.services,
  recurs: true,
  observe: () => Promise.resolve(null),
  change: (service, _want, _found, saved) => (saved === undefined ? { what: service, saved: null } : undefined),
  undo: (service, _found, _saved, facts) => ({
    what: "stopping k3s and its containers",
    seconds: 120,
    script: servicesOf(facts).killK3s(service),
  }),
};
