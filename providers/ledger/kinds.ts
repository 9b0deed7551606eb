// Every kind that a ledger may hold. Undo finds them here by their stored names, so none may ever be dropped.
import { k3sKinds } from "../k3s/kinds";
import { prepKinds } from "../prep/kinds";
import { proxmoxKinds } from "../proxmox/kinds";
import { runtimeKinds } from "../runtime/kinds";
import { directoryKind } from "./directory";
import { fileKind } from "./file";
import type { AnyKind } from "./kind";
import { memoKind } from "./memo";
import { unitKind } from "./unit";

export function kindNamed(name: string): AnyKind | undefined {
  const general: AnyKind[] = [directoryKind, fileKind, memoKind, unitKind];
  return [...general, ...prepKinds, ...runtimeKinds, ...k3sKinds, ...proxmoxKinds].find((kind) => kind.name === name);
}
