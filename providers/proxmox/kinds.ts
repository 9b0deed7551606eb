import type { AnyKind } from "../ledger/kind";
import { linesKind } from "./lines";

export const proxmoxKinds: AnyKind[] = [linesKind];
