import { file } from "../../../ledger/file";
import type { Subject } from "../../../ledger/subject";
import type { Facts } from "../../../ssh/facts";
import { sh } from "../../../ssh/shell";
import { servicesOf, unit } from "../../os/services";
import type { RebootReason, SystemInputs } from "../settings";
import { surveyOf } from "../survey";

/** As the bridge plugin names them. */
const POD_LINKS = "veth????????";

const CLOUD_SETUP = ["nm-cloud-setup.service", "nm-cloud-setup.timer"];

/** Before RHEL 8.4, nm-cloud-setup adds a routing rule that takes the pods' traffic. */
const hasHarmfulCloudSetup = ({ distributions, distributionVersion }: Facts): boolean =>
  distributions.includes("rhel") && /^8\.[0-3]$/.test(distributionVersion);

export const networkManager: Subject<SystemInputs> = {
  name: "network-manager",
  async wanted(machine, { links = [] }) {
    if (!(await surveyOf(machine)).traits.has("networkManager")) return [];
    // Elsewhere a udev rule keeps it off the pods' links, but a container has no udev.
    const unmanaged = machine.facts.container ? [...links, POD_LINKS] : links;
    // With `=`, this would replace the owner's own list.
    const settings = `[keyfile]\nunmanaged-devices+=${unmanaged.map((link) => `interface-name:${link}`).join(";")}\n`;
    const reload = servicesOf(machine.facts).commands.reloadIfActive("NetworkManager.service");
    return [
      ...file("/etc/NetworkManager/conf.d/zz-k3s-pulumi.conf", settings, { exclusive: true, reload }),
      ...(hasHarmfulCloudSetup(machine.facts) ? CLOUD_SETUP : []).map((name) =>
        unit(name, { enabled: false, active: false }),
      ),
    ];
  },
};

export const cloudSetupRuleRemains: RebootReason = async (machine) => {
  if (!hasHarmfulCloudSetup(machine.facts)) return undefined;
  const { status } = await machine.attempt("reading routing rules", sh`ip rule | grep -q '^304[0-9][0-9]:'`);
  return status === 0 ? "the routing rule of nm-cloud-setup is still there" : undefined;
};
