import type { AnyKind } from "../ledger/kind";
import { firewalldKind } from "./firewall/firewalld";
import { ufwKind } from "./firewall/ufw";
import { rcLocalKind } from "./guest/rc-local";
import { sharedRootKind } from "./guest/shared-root";
import { packagesKind } from "./packages/installed";
import { swapOffKind } from "./swap/active";
import { armbianKind, fstabKind } from "./swap/edits";
import { exactSysctlKind, floorSysctlKind } from "./sysctls/live";
import { backendKind } from "./system/iptables";
import { moduleKind } from "./system/modules";
import { cmdlineKind } from "./system/raspberry-pi";

export const prepKinds: AnyKind[] = [
  armbianKind,
  backendKind,
  cmdlineKind,
  exactSysctlKind,
  firewalldKind,
  floorSysctlKind,
  fstabKind,
  moduleKind,
  packagesKind,
  rcLocalKind,
  sharedRootKind,
  swapOffKind,
  ufwKind,
];
