import type { AnyKind } from "../ledger/kind";

export const k3sKinds: AnyKind[] = [];
