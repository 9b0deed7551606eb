import type { AnyKind } from "../ledger/kind";

export const runtimeKinds: AnyKind[] = [];
