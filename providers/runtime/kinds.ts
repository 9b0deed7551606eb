import type { AnyKind } from "../ledger/kind";
import { kubeconfigCopyKind } from "./kubeconfig-copy";
import { podsKind } from "./pods";

export const runtimeKinds: AnyKind[] = [kubeconfigCopyKind, podsKind];
