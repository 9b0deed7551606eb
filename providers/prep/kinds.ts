import type { AnyKind } from "../ledger/kind";
import { rcLocalKind } from "./guest/rc-local";
import { sharedRootKind } from "./guest/shared-root";
import { swapOffKind } from "./swap/active";
import { armbianKind, fstabKind } from "./swap/edits";
import { exactSysctlKind, floorSysctlKind } from "./sysctls/live";
import { moduleKind } from "./system/modules";

export const prepKinds: AnyKind[] = [
  armbianKind,
  exactSysctlKind,
  floorSysctlKind,
  fstabKind,
  moduleKind,
  rcLocalKind,
  sharedRootKind,
  swapOffKind,
];
