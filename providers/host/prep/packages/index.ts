// Which packages a machine gets.
import { note } from "../../../common/report";
import { item } from "../../../ledger/kind";
import { ledgerOf } from "../../../ledger/ledger";
import type { Subject } from "../../../ledger/subject";
import type { Facts } from "../../../ssh/facts";
import type { Machine } from "../../../ssh/machine";
import { KUBELET_PACKAGES, managerOf, MANAGERS, PACKAGES } from "../distributions";
import type { SystemInputs } from "../settings";
import type { Survey } from "../survey";
import { surveyOf } from "../survey";
import type { WantedPackages } from "./installed";
import { packagesKind } from "./installed";

type Asked = Pick<SystemInputs, "packages" | "supportPackages">;

/** What this machine in particular needs, by Debian's names where Debian has them. */
function forMachine({ distributions, distributionVersion, kernel, container }: Facts, { traits }: Survey): string[] {
  const version = Number.parseFloat(distributionVersion);
  const oldUbuntuOnPi = traits.has("raspberryPi") && distributions[0] === "ubuntu" && version >= 20.1 && version < 24;
  const enterpriseKernel = /\.el(\d+)(uek)?/.exec(kernel);
  const splitKernel = Number(enterpriseKernel?.[1]) >= 10 && `kernel${enterpriseKernel?.[2] ? "-uek" : ""}`;
  return [
    ...(traits.has("apparmor") ? ["apparmor"] : []),
    ...(traits.has("selinux") ? ["container-selinux", "k3s-selinux"] : []),
    ...(oldUbuntuOnPi && !container ? ["linux-modules-extra-raspi"] : []),
    ...(splitKernel && !container ? [`${splitKernel}-modules-extra-${kernel}`] : []),
  ];
}

/** Nothing on a machine that cannot install packages. */
export function wantedPackages(facts: Facts, survey: Survey, asked: Asked): WantedPackages | undefined {
  const manager = managerOf(facts.distributions, survey.commands);
  if (!manager || !survey.traits.has("writableUsr")) return undefined;
  const local = (name: string): string => PACKAGES[name]?.[MANAGERS[manager].family] ?? name;
  const required = [...new Set(asked.packages?.map(local))];
  const support = [...new Set([...KUBELET_PACKAGES, ...(asked.supportPackages ?? []), ...forMachine(facts, survey)])];
  return {
    manager,
    required,
    optional: support.map(local).filter((name) => !required.includes(name)),
    present: support.filter((name) => survey.commands.has(PACKAGES[name]?.command ?? name)).map(local),
  };
}

async function everInstalled(machine: Machine): Promise<boolean> {
  return (await ledgerOf(machine)).saved(packagesKind).size > 0;
}

export const packages: Subject<SystemInputs> = {
  name: "packages",
  async wanted(machine, inputs) {
    const wanted = wantedPackages(machine.facts, await surveyOf(machine), inputs);
    if (!wanted) {
      note(machine.name, "no packages are installed on a machine with no package manager or a read-only /usr");
      return [];
    }
    const allThere = wanted.required.length === 0 && wanted.optional.every((name) => wanted.present.includes(name));
    return allThere && !(await everInstalled(machine)) ? [] : [item(packagesKind, "all", wanted)];
  },
};

export async function noteUnavailablePackages(machine: Machine, asked: Asked): Promise<void> {
  if (!(await everInstalled(machine))) return;
  const want = wantedPackages(machine.facts, await surveyOf(machine), asked);
  const { missing } = await packagesKind.observe(machine, "all", { want });
  const advice = "to require one and see the error, list it in k3s:prep.packages";
  if (missing.length > 0)
    note(machine.name, `going on without ${missing.join(" ")}, which could not be installed; ${advice}`);
}
