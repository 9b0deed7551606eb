// What is true of a machine for as long as one connection lasts.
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
  /** Such as `lxc`; absent on VMs and bare metal. */
  container?: string;
  userNamespace: boolean;
  machineId: string;
  bootId: string;
}

export const FACTS_SCRIPT = sh`set +e
[ -r /etc/os-release ] && . /etc/os-release
echo "$ID $ID_LIKE"; echo "$VERSION_ID"; uname -nrm
[ -d /run/systemd/system ] && systemd=$(systemctl --version) && container=$(systemd-detect-virt --container)
set -- $systemd; echo "$2"; echo "$container"
for file in /proc/self/uid_map /etc/machine-id /proc/sys/kernel/random/boot_id; do
  value=; read -r value <"$file"; echo "$value"
done`;

export function parseFacts(output: string): Facts {
  const [ids = "", distributionVersion = "", uname = "", systemd, container, uidMap, machineId = "", bootId = ""] =
    output.split("\n");
  const [hostname = "", kernel = "", architecture = ""] = uname.split(" ");
  return {
    distributions: ids.split(" ").filter(Boolean),
    distributionVersion,
    architecture,
    kernel,
    hostname,
    systemd: systemd ? Number.parseInt(systemd) : undefined,
    container: container && container !== "none" ? container : undefined,
    userNamespace: Boolean(uidMap) && !/^0\s+0\s+4294967295$/.test(uidMap ?? ""),
    machineId,
    bootId,
  };
}
