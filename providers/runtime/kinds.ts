import type { AnyKind } from "../ledger/kind";
import { containerdConfigKind } from "./containerd-config";
import { kubeconfigCopyKind } from "./kubeconfig-copy";
import { podsKind } from "./pods";

export const runtimeKinds: AnyKind[] = [containerdConfigKind, kubeconfigCopyKind, podsKind];
