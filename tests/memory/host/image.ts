// What is on a blank machine: a Debian 12 virtual machine that has the kubelet's packages already.
import { randomBytes } from "node:crypto";
import type { Filesystem } from "./filesystem";

export interface Hardware {
  hostname?: string;
  /** As `uname -m` prints it. */
  architecture?: string;
  memoryMiB?: number;
  freeDiskMiB?: number;
  /** Whether it has a swap file, listed in fstab. */
  swap?: boolean;
  /** Whether its default route leads through `nat0`, which has `NAT_ADDRESS` on every machine, as under Vagrant. */
  nat?: boolean;
}

export const NAT_ADDRESS = "10.0.2.15";

/** Programs that the product looks for and does without. Calling one is "not found", and no gap in the model. */
export const ABSENT_PROGRAMS = ["k3s", "kubectl", "crictl", "ctr", "curl", "wget", "modinfo", "restorecon"];

export const SWAP_FILE = "/swapfile";

const DIRECTORIES = `/etc/modules-load.d /etc/sysctl.d /etc/default /etc/systemd/system/multi-user.target.wants /opt /root
/usr/local/bin /usr/lib/systemd/system /usr/libexec /var/lib /var/log`;

export function installImage(files: Filesystem, { swap }: Hardware): void {
  for (const path of DIRECTORIES.split(/\s+/)) files.makeDirectories(path);
  files.link("/run", "/var/run");
  files.put("/etc/os-release", 'NAME="Debian GNU/Linux"\nVERSION_ID="12"\nID=debian\n');
  files.put("/etc/machine-id", `${randomBytes(16).toString("hex")}\n`, 0o444);
  files.put("/etc/fstab", `/dev/vda1 / ext4 defaults 0 1\n${swap ? `${SWAP_FILE} none swap sw 0 0\n` : ""}`);
  files.put("/home/ops/notes", "");
  files.put("/usr/libexec/helper", "");
  for (const zone of ["Etc/UTC", "Europe/Paris"]) files.put(`/usr/share/zoneinfo/${zone}`, `TZif ${zone}\n`);
  files.link("/usr/share/zoneinfo/Etc/UTC", "/etc/localtime");
  files.put("/etc/timezone", "Etc/UTC\n");
  files.put(
    "/usr/lib/systemd/system/systemd-timesyncd.service",
    "[Service]\nExecStart=/lib/systemd/systemd-timesyncd\n",
  );
  if (swap) files.put(SWAP_FILE, "", 0o600);
}
