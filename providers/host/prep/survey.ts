// One look at what a machine has, so that a subject with nothing to do costs no round trip.
import type { Ledger } from "../../ledger/ledger";
import { ledgerOf } from "../../ledger/ledger";
import { isWritable } from "../../ssh/facts";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { MANAGERS, PACKAGES } from "./distributions";

const TRAITS = {
  writableUsr: isWritable("/usr"),
  apparmor: sh`grep -qs Y /sys/module/apparmor/parameters/enabled`,
  selinux: sh`[ -e /sys/fs/selinux/enforce ]`,
  ufw: sh`command -v ufw && grep -Eiqs '^ENABLED="?yes' /etc/ufw/ufw.conf`,
  firewalld: sh`command -v firewall-cmd && firewall-cmd --state`,
  networkManager: sh`command -v NetworkManager`,
  raspberryPi: sh`grep -Eaqs 'Raspberry Pi|BCM2(708|709|835|836)' /proc/device-tree/model /proc/cpuinfo`,
};

export interface Survey {
  traits: Set<keyof typeof TRAITS>;
  commands: Set<string>;
  /** As `iptables --version` prints it; empty when there is none. */
  iptables: string;
}

const COMMANDS = [...Object.keys(MANAGERS), ...Object.values(PACKAGES).flatMap(({ command }) => command ?? [])];

const SURVEY_SCRIPT = sh`set +e
${Object.entries(TRAITS).map(([name, test]) => sh`{ ${test}; } >/dev/null 2>&1 && printf '%s ' ${name};`)} echo
for name in ${COMMANDS}; do command -v "$name" >/dev/null && printf '%s ' "$name"; done; echo
iptables --version 2>/dev/null; :`;

export function parseSurvey(output: string): Survey {
  const [traits = "", commands = "", iptables = ""] = output.split("\n");
  return { traits: new Set(traits.split(" ")) as Survey["traits"], commands: new Set(commands.split(" ")), iptables };
}

/** Every change that we make gives the machine a new ledger, and so a new survey. */
const surveys = new WeakMap<Ledger, Promise<Survey>>();

export async function surveyOf(machine: Machine): Promise<Survey> {
  const ledger = await ledgerOf(machine);
  const survey = surveys.get(ledger) ?? machine.run("looking at the system", SURVEY_SCRIPT).then(parseSurvey);
  surveys.set(ledger, survey);
  return survey;
}
