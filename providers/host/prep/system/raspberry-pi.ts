// A Raspberry Pi boots without the memory cgroup unless its kernel command line asks for it.
import { note } from "../../../common/report";
import { item } from "../../../ledger/kind";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import type { Edit } from "../../os/edit";
import { editKind } from "../../os/edit";
import type { RebootReason, SystemInputs } from "../settings";
import { surveyOf } from "../survey";

const FLAGS = ["cgroup_enable=cpuset", "cgroup_memory=1", "cgroup_enable=memory"];

/** Newest layout first: the older places may still hold a file that nothing reads. */
const CMDLINES = ["/boot/firmware/current/cmdline.txt", "/boot/firmware/cmdline.txt", "/boot/cmdline.txt"];

/** The firmware reads one line. */
const FIRST_LINE = /[^\r\n]+|$/;

function flagsMissingIn(text: string): string[] {
  const words = FIRST_LINE.exec(text)?.[0].split(/\s+/) ?? [];
  return FLAGS.filter((flag) => !words.includes(flag));
}

export const cgroupFlags: Edit = {
  complaint: "lacks the cgroup flags",
  apply: (text) => text.replace(FIRST_LINE, (line) => [line, ...flagsMissingIn(text)].join(" ")),
  revert: (text, original) =>
    text.replace(FIRST_LINE, (line) =>
      line
        .split(" ")
        .filter((word) => !flagsMissingIn(original).includes(word))
        .join(" "),
    ),
};

export const cmdlineKind = editKind("pi-cmdline", cgroupFlags);

async function cmdlineOf(machine: Machine): Promise<string | undefined> {
  if (machine.facts.container || !(await surveyOf(machine)).traits.has("raspberryPi")) return undefined;
  const look = sh`for path in ${CMDLINES}; do [ ! -f "$path" ] || { printf %s "$path"; break; }; done`;
  const path = await machine.run("looking for cmdline.txt", look);
  if (!path) note(machine.name, `this Raspberry Pi has no cmdline.txt; its boot loader must pass ${FLAGS.join(" ")}`);
  return path || undefined;
}

export const raspberryPi: Subject<SystemInputs> = {
  name: "raspberry-pi",
  async wanted(machine) {
    const path = await cmdlineOf(machine);
    return path ? [item(cmdlineKind, path, null)] : [];
  },
};

export const memoryCgroupIsOff: RebootReason = async (machine) => {
  const path = await cmdlineOf(machine);
  if (!path) return undefined;
  const isOn = sh`[ -d /sys/fs/cgroup/memory ] || grep -qsw memory /sys/fs/cgroup/cgroup.controllers`;
  const { status } = await machine.attempt("looking for the memory cgroup", isOn);
  return status === 0 ? undefined : `the cgroup flags in ${path} are not in effect`;
};
