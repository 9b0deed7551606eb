import type { AnyKind } from "../ledger/kind";

export const proxmoxKinds: AnyKind[] = [];
