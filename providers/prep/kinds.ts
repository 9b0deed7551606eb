import type { AnyKind } from "../ledger/kind";

export const prepKinds: AnyKind[] = [];
