// What readies the operating system, in order.
import { note } from "../../../common/report";
import type { Subject } from "../../../ledger/subject";
import { sh } from "../../../ssh/shell";
import { hostFlags } from "../../k3s/host-flags";
import { firewall } from "../firewall";
import { MOUNTS } from "../mounts";
import { packages } from "../packages";
import type { SystemInputs, WantedSystem } from "../settings";
import { surveyOf } from "../survey";
import { containerFlags } from "./container-flags";
import { files, repositoryFiles, services } from "./files";
import { iptables } from "./iptables";
import { modules } from "./modules";
import { networkManager } from "./network-manager";
import { raspberryPi } from "./raspberry-pi";
import { timeServers, timezone } from "./time";

/** SELinux stays as it is. k3s is told of it once its policy is there. */
export const selinux: Subject<SystemInputs> = {
  name: "selinux",
  async wanted(machine, { dataDir }) {
    if (!(await surveyOf(machine)).traits.has("selinux")) return [];
    const { status } = await machine.attempt("looking for k3s's SELinux policy", sh`rpm -q --quiet k3s-selinux`);
    if (status === 0 && !dataDir) return [hostFlags("selinux", { selinux: true })];
    const cause = dataDir
      ? "k3s's policy does not cover another k3s:dataDir"
      : "k3s-selinux is not installed; add its repository with k3s:prep.files and list it in k3s:prep.packages";
    note(machine.name, `SELinux will not confine pods, because ${cause}`);
    return [];
  },
};

/** A mount may need a package, and files and services may need a mount. */
export const BEFORE_MOUNTS: Subject<WantedSystem>[] = [repositoryFiles, packages];

export const AFTER_MOUNTS: Subject<WantedSystem>[] = [
  files,
  timezone,
  timeServers,
  modules,
  services,
  firewall,
  iptables,
  networkManager,
  selinux,
  raspberryPi,
  containerFlags,
];

export const SYSTEM_SUBJECTS = [...BEFORE_MOUNTS, ...AFTER_MOUNTS];

/** The parts of a node's ledger that hold all of it. */
export const SYSTEM_PARTS = [...SYSTEM_SUBJECTS.map(({ name }) => name), MOUNTS];
