// How distributions differ: their package managers, and their names for packages.
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";

export type Family = "debian" | "rhel" | "suse" | "arch" | "alpine";

/** Commands get the packages' names after them. */
export interface Manager {
  family: Family;
  /** Prints the names of all installed packages. */
  list: Script;
  /** Succeeds when `$1` is installed, or something that provides it. */
  has: Script;
  refresh?: Script;
  /** Finishes an installation that was cut off. */
  finishInterrupted?: Script;
  install: Script;
  /** Of the packages that came with ours, prints those that may go now that `$@` are not wanted. */
  unneeded?: Script;
  /** Refuses to remove what another package needs. Unless there is `keep`, it never takes others along. */
  remove: Script;
  /** Has a package that came with another one stay when that goes. */
  keep?: Script;
  /** Where removing leaves configuration behind: prints the packages in that state, and deletes that of `$1`. */
  leftovers?: { list: Script; purge: Script };
}

const dpkgWith = (status: string): Script =>
  sh`dpkg-query -Wf '\${db:Status-Status} \${Package}\n' | sed -En ${`s/^(${status}) //p`}`;
const aptGet = sh`apt-get -qy -o Acquire::Retries=1 -o Acquire::http::Timeout=15 -o Dpkg::Options::=--force-confold`;

const rpm = {
  list: sh`rpm -qa --qf '%{NAME}\n'`,
  has: sh`rpm -q --quiet "$1" || rpm -q --quiet --whatprovides "$1"`,
  remove: sh`rpm -e`,
};
const yumOptions = sh`-y --setopt=exit_on_lock=1 --setopt=timeout=15 --setopt=retries=2`;

/** These are successes: a reboot or another run is advised, or some other repository was down. */
const zypperInstall = sh`zypper --non-interactive install --no-recommends "$@" || case $? in 102 | 103 | 106) ;; *) false ;; esac`;

/** By the command that shows that a machine has it. */
export const MANAGERS = {
  "apt-get": {
    family: "debian",
    list: dpkgWith("installed|unpacked|half-[a-z]+|triggers-[a-z]+"),
    has: sh`dpkg-query -Wf '\${db:Status-Status} \${Package} \${Provides} \n' | grep ^installed | tr , ' ' | grep -qF " $1 "`,
    refresh: sh`${aptGet} update`,
    finishInterrupted: sh`dpkg --force-confold --configure -a`,
    install: sh`${aptGet} --no-install-recommends --no-remove install`,
    unneeded: sh`[ $# = 0 ] || apt-mark auto "$@" >/dev/null
apt-get -s -o APT::AutoRemove::RecommendsImportant=0 -o APT::AutoRemove::SuggestsImportant=0 autoremove |
  sed -n 's/^Remv \([^ :]*\).*/\1/p'`,
    remove: sh`dpkg --remove`,
    leftovers: {
      list: dpkgWith("config-files"),
      purge: sh`dpkg --verify "$1" | grep -q '^..5' || dpkg --purge "$1"`,
    },
  },
  dnf: { ...rpm, family: "rhel", install: sh`dnf ${yumOptions} --setopt=install_weak_deps=0 install` },
  yum: { ...rpm, family: "rhel", install: sh`yum ${yumOptions} --setopt=skip_missing_names_on_install=0 install` },
  zypper: { ...rpm, family: "suse", install: sh`sh -c ${zypperInstall.toString()} sh` },
  // No refresh: on Arch, one without a full upgrade can break the system.
  pacman: {
    family: "arch",
    list: sh`pacman -Qq`,
    has: sh`pacman -T "$1" >/dev/null`,
    install: sh`pacman -S --needed --noconfirm`,
    remove: sh`pacman -R --noconfirm`,
  },
  apk: {
    family: "alpine",
    list: sh`apk info`,
    has: sh`apk info -e "$1" >/dev/null`,
    refresh: sh`apk update`,
    install: sh`apk add`,
    remove: sh`apk del`,
    keep: sh`apk add`,
  },
} satisfies Record<string, Manager>;

export type ManagerName = keyof typeof MANAGERS;

const FAMILIES: Record<string, Family> = {
  debian: "debian",
  ubuntu: "debian",
  rhel: "rhel",
  fedora: "rhel",
  suse: "suse",
  opensuse: "suse",
  arch: "arch",
  alpine: "alpine",
};

/** A machine may also have another family's tools, so its own distribution decides when it is known. */
export function managerOf(distributions: string[], commands: Set<string>): ManagerName | undefined {
  const family = distributions.map((id) => FAMILIES[id]).find(Boolean);
  const names = Object.keys(MANAGERS) as ManagerName[];
  return names.find((name) => commands.has(name) && (!family || MANAGERS[name].family === family));
}

/** By their Debian names. A machine that has the `command` does not need the package. */
export const PACKAGES: Record<string, Partial<Record<Family | "command", string>>> = {
  apparmor: { command: "apparmor_parser", suse: "apparmor-parser" },
  "btrfs-progs": { command: "mkfs.btrfs", suse: "btrfsprogs" },
  conntrack: {
    command: "conntrack",
    rhel: "conntrack-tools",
    suse: "conntrack-tools",
    arch: "conntrack-tools",
    alpine: "conntrack-tools",
  },
  e2fsprogs: { command: "mkfs.ext4" },
  ethtool: { command: "ethtool" },
  iproute2: { command: "ip", rhel: "iproute" },
  ipset: { command: "ipset" },
  iptables: { command: "iptables" },
  "nfs-common": { command: "mount.nfs", rhel: "nfs-utils", suse: "nfs-client", arch: "nfs-utils", alpine: "nfs-utils" },
  "open-iscsi": { command: "iscsiadm", rhel: "iscsi-initiator-utils" },
  socat: { command: "socat" },
  "wireguard-tools": { command: "wg" },
  xfsprogs: { command: "mkfs.xfs" },
};

export const KUBELET_PACKAGES = ["conntrack", "ethtool", "iproute2", "ipset", "iptables", "socat"];
