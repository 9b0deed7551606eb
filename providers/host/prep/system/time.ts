// The time zone, and the servers of whichever time service the machine has.
import { note } from "../../../common/report";
import { file, HEADER, symlink } from "../../../ledger/file";
import type { Item } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import { unmetPrerequisite } from "../../../ledger/prerequisite";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import type { Edit } from "../../os/edit";
import { editKind, linesOf } from "../../os/edit";
import { servicesOf, serviceStatus, unit } from "../../os/services";
import type { SystemInputs } from "../settings";

export const timezone: Subject<SystemInputs> = {
  name: "timezone",
  async wanted(machine, { timezone: zone }) {
    if (!zone) return [];
    const target = `/usr/share/zoneinfo/${zone}`;
    const [exists, current, hasNameFile] = await Promise.all([
      machine.holds("looking for the time zone", sh`[ -f ${target} ]`),
      machine.ask("reading the time zone", sh`readlink /etc/localtime`),
      machine.holds("looking for /etc/timezone", sh`[ -f /etc/timezone ]`),
    ]);
    const advice = "Check the letter case of k3s:prep.timezone, or list tzdata in k3s:prep.packages.";
    return [
      ...(exists ? [] : [unmetPrerequisite(`${target} is missing`, advice)]),
      // timedatectl makes a relative link, and Debian's tzdata an absolute one.
      ...symlink("/etc/localtime", current === `..${target}\n` ? `..${target}` : target),
      ...(hasNameFile ? file("/etc/timezone", `${zone}\n`) : []),
    ];
  },
};

const DISABLED = "#k3s-pulumi# ";
const [BEGIN, END] = ["# BEGIN k3s-pulumi\n", "# END k3s-pulumi\n"];

/** Not ntpd's reference clocks. Debian's `minsane 3` would keep ntpd from using fewer than three servers. */
const OTHER_SOURCE = /^\s*((servers?|pool|sourcedir)\s+(?!\s|127\.127\.)|tos\s.*\bminsane\b)/;

function withoutOurServers(text: string): string {
  return text
    .replace(new RegExp(`^${BEGIN}(server .*\n)*${END}`, "m"), "")
    .replace(new RegExp(`^${DISABLED}`, "gm"), "");
}

/** For the config files of chrony, ntpd and OpenNTPD. Ours come first, so that the owner can go on appending. */
export const withTimeServers: Edit<{ lines: string[]; reload: string[] }> = {
  complaint: "names other time servers",
  apply(text, _original, { lines }) {
    const rest = linesOf(withoutOurServers(text)).map((line) => (OTHER_SOURCE.test(line) ? DISABLED + line : line));
    return [BEGIN, ...lines, END, ...rest].join("");
  },
  revert: withoutOurServers,
};

export const timeServersKind = editKind("time-servers", withTimeServers);

interface TimeService {
  service: string;
  /** Absent for timesyncd, which takes a file of our own. */
  config?: string;
  options?: string;
}

/** Distributions differ in both names. timesyncd is last, because it is often installed beside another. */
const TIME_SERVICES: TimeService[] = [
  { service: "chrony.service", config: "/etc/chrony/chrony.conf", options: " iburst" },
  { service: "chronyd.service", config: "/etc/chrony.conf", options: " iburst" },
  { service: "chronyd.service", config: "/etc/chrony/chrony.conf", options: " iburst" },
  { service: "ntpsec.service", config: "/etc/ntpsec/ntp.conf", options: " iburst" },
  { service: "ntp.service", config: "/etc/ntp.conf", options: " iburst" },
  { service: "ntpd.service", config: "/etc/ntp.conf", options: " iburst" },
  { service: "openntpd.service", config: "/etc/openntpd/ntpd.conf" },
  { service: "openntpd.service", config: "/etc/ntpd.conf" },
  { service: "systemd-timesyncd.service" },
];

/** The one that runs, or else one that starts at boot, or else any that is installed. */
async function timeServiceOf(machine: Machine): Promise<TimeService | undefined> {
  const all = await Promise.all(
    TIME_SERVICES.map(async (each) => {
      const [status, hasConfig] = await Promise.all([
        serviceStatus(machine, each.service),
        !each.config || machine.holds(`looking for ${each.config}`, sh`[ -f ${each.config} ]`),
      ]);
      return { ...each, ...status, hasConfig };
    }),
  );
  const usable = all.filter(({ exists, masked, hasConfig }) => exists && !masked && hasConfig);
  return usable.find(({ active }) => active) ?? usable.find(({ enabled }) => enabled) ?? usable[0];
}

function serverItems({ service, config, options = "" }: TimeService, servers: string[], machine: Machine): Item[] {
  const reload = servicesOf(machine.facts).commands.restartIfActive(service);
  if (config)
    return [item(timeServersKind, config, { lines: servers.map((name) => `server ${name}${options}\n`), reload })];
  // An empty value clears the servers of the files before this one.
  const settings = `${HEADER}[Time]\nNTP=\nNTP=${servers.join(" ")}\n`;
  return file("/etc/systemd/timesyncd.conf.d/zz-k3s-pulumi.conf", settings, { exclusive: true, reload });
}

export const timeServers: Subject<SystemInputs> = {
  name: "time-servers",
  async wanted(machine, { ntp }) {
    if (!ntp) return [];
    const found = await timeServiceOf(machine);
    if (machine.facts.container) {
      note(machine.name, "no time service is started in a container, whose clock is its host's");
      return found ? serverItems(found, ntp, machine) : [];
    }
    if (!found)
      return [
        unmetPrerequisite("there is no time service", "k3s:prep.ntp needs one. List chrony in k3s:prep.packages."),
      ];
    return [...serverItems(found, ntp, machine), unit(found.service, { enabled: true, active: true })];
  },
};
