// The resource that readies the operating system.
import type { Subject } from "../../on-node";
import { applySubjects, fromSubjects, nodeProvider } from "../../on-node";
import { containerFlags } from "../../proxmox/container-flags";
import { firewall } from "../firewall";
import { noteUnavailablePackages, packages } from "../packages";
import { files, repositoryFiles, services } from "./files";
import type { SystemInputs } from "./inputs";
import { systemInputs } from "./inputs";
import { iptables, rulesInOtherBackend } from "./iptables";
import { moduleItems } from "./modules";
import { cloudSetupRuleRemains, networkManager } from "./network-manager";
import { memoryCgroupIsOff, raspberryPi } from "./raspberry-pi";
import { rebootIfNeeded } from "./reboot";
import { selinux } from "./selinux";

const modules: Subject<SystemInputs> = {
  name: "modules",
  wanted: (machine, { modules = [], supportModules = [] }) =>
    moduleItems(machine, [...supportModules, ...modules], "k3s-pulumi", modules),
};

const SUBJECTS: Subject<SystemInputs>[] = [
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

export const systemProvider = nodeProvider<SystemInputs>({
  ...fromSubjects(systemInputs, SUBJECTS),

  async apply(machine, inputs) {
    await applySubjects(machine, inputs, SUBJECTS);
    await noteUnavailablePackages(machine, inputs);
    await rebootIfNeeded(machine, inputs, [memoryCgroupIsOff, rulesInOtherBackend, cloudSetupRuleRemains]);
    return {};
  },
});
