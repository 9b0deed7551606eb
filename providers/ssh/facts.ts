// What is true of a machine for as long as one connection lasts.
import type { Part, Script } from "./shell";
import { sh } from "./shell";

export interface Facts {
  /** `ID` and then `ID_LIKE` of os-release. */
  distributions: string[];
  distributionVersion: string;
  /** As `uname -m` prints it. */
  architecture: string;
  kernel: string;
  hostname: string;
  /** Absent when systemd is not running. */
  systemd?: number;
  /** Whether OpenRC has booted it. */
  openrc?: boolean;
  /** Whether k3s is in /opt/bin, or has to go there because /usr/local is read-only. */
  usesOptBin?: boolean;
  /** Such as `lxc`; absent on VMs and bare metal. */
  container?: string;
  userNamespace: boolean;
  /** Empty on a machine that has none, such as Alpine. */
  machineId: string;
  bootId: string;
}

/** BusyBox's `-w` always holds for root. On a read-only mount, rmdir fails for that before it finds nothing to remove. */
export function isWritable(folder: Part): Script {
  return sh`{ [ -w ${folder} ] && case $(rmdir ${folder}/.k3s-pulumi-absent 2>&1) in *Read-only*) false ;; esac; }`;
}

export const FACTS_SCRIPT = sh`set +e
[ -r /etc/os-release ] && . /etc/os-release
echo "$ID $ID_LIKE"; echo "$VERSION_ID"; uname -nrm
[ -d /run/systemd/system ] && systemd=$(systemctl --version) && container=$(systemd-detect-virt --container)
[ -z "$systemd" ] && [ -e /run/openrc/softlevel ] && openrc=yes && container=$(openrc --sys)
set -- $systemd; echo "$2"; echo "$container"
for file in /proc/self/uid_map /etc/machine-id /proc/sys/kernel/random/boot_id; do
  value=; read -r value <"$file"; echo "$value"
done
echo "$openrc"
for folder in /usr/local/bin /usr/local /usr; do [ ! -d $folder ] || break; done
[ -e /usr/local/bin/k3s ] || { ${isWritable(sh`$folder`)} && [ ! -e /opt/bin/k3s ]; } || echo yes`;

/** What `systemd-detect-virt` and `openrc --sys` say of a machine that has its own kernel. */
const NO_CONTAINER = ["", "none", "uml", "xen0", "xenu"];

export function parseFacts(output: string): Facts {
  const [ids = "", distributionVersion = "", uname = "", systemd, system = "", ...rest] = output.split("\n");
  const [uidMap, machineId = "", bootId = "", openrc, optBin] = rest;
  const container = system.toLowerCase();
  const [hostname = "", kernel = "", architecture = ""] = uname.split(" ");
  return {
    distributions: ids.split(" ").filter(Boolean),
    distributionVersion,
    architecture,
    kernel,
    hostname,
    systemd: systemd ? Number.parseInt(systemd) : undefined,
    openrc: openrc === "yes",
    usesOptBin: optBin === "yes",
    container: NO_CONTAINER.includes(container) ? undefined : container,
    userNamespace: Boolean(uidMap) && !/^0\s+0\s+4294967295$/.test(uidMap ?? ""),
    machineId,
    bootId,
  };
}
