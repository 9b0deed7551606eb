// What readies the operating system, in order.
import type { Subject } from "../../../ledger/subject";
import { firewall } from "../firewall";
import { packages } from "../packages";
import type { WantedSystem } from "../settings";
import { containerFlags } from "./container-flags";
import { files, repositoryFiles, services } from "./files";
import { iptables } from "./iptables";
import { modules } from "./modules";
import { networkManager } from "./network-manager";
import { raspberryPi } from "./raspberry-pi";
import { selinux } from "./selinux";

export const SYSTEM_SUBJECTS: Subject<WantedSystem>[] = [
  repositoryFiles,
  packages,
  files,
  modules,
  services,
  firewall,
  iptables,
  networkManager,
  selinux,
  raspberryPi,
  containerFlags,
];
