import type { AnyKind } from "../ledger/kind";
import { kernelSettingsKind } from "./teardown/kernel-settings";
import { mountsKind } from "./teardown/mounts";
import { networkKind } from "./teardown/network";
import { processesKind } from "./teardown/processes";
import { treeKind } from "./teardown/tree";

export const k3sKinds: AnyKind[] = [kernelSettingsKind, mountsKind, networkKind, processesKind, treeKind];
