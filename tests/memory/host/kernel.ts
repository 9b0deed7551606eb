// What lasts for one boot: /proc, /sys, /dev, /run, sysctls, modules, swap, links and firewall chains.
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { asLines, linesOf } from "../shell/command";
import type { Filesystem } from "./filesystem";
import type { Hardware } from "./image";
import type { Mounts } from "./mounts";
import { DISK } from "./mounts";

const SYSCTLS = `fs/aio-max-nr=65536 fs/file-max=9223372036854775807 fs/inotify/max_user_instances=128
fs/inotify/max_user_watches=29677 kernel/keys/root_maxbytes=25000000 kernel/keys/root_maxkeys=1000000 kernel/panic=0
kernel/panic_on_oops=0 kernel/pid_max=4194304 net/core/netdev_max_backlog=1000 net/core/somaxconn=4096
net/ipv4/ip_forward=0 net/ipv4/conf/all/accept_redirects=1 net/ipv4/conf/all/forwarding=0
net/ipv4/conf/all/route_localnet=0 net/ipv4/conf/default/forwarding=0 net/ipv4/conf/eth0/forwarding=0
net/ipv4/neigh/default/gc_thresh1=128 net/ipv4/neigh/default/gc_thresh2=512 net/ipv4/neigh/default/gc_thresh3=1024
vm/max_map_count=65530 vm/overcommit_memory=0 vm/panic_on_oom=0 vm/swappiness=60`;

/** The modules that can be loaded, with the sysctls that each brings. */
const MODULES: Record<string, string> = {
  br_netfilter: "net/bridge/bridge-nf-call-iptables=1 net/bridge/bridge-nf-call-ip6tables=1",
  nf_conntrack: `net/netfilter/nf_conntrack_max=65536 net/netfilter/nf_conntrack_tcp_timeout_established=432000
net/netfilter/nf_conntrack_tcp_timeout_close_wait=60`,
  overlay: "",
  vxlan: "",
  wireguard: "",
};

/** Writing either of the first two writes them all. */
const FORWARDING = ["ip_forward", "conf/all/forwarding", "conf/default/forwarding", "conf/eth0/forwarding"].map(
  (key) => `net/ipv4/${key}`,
);

const settingsIn = (table: string): string[][] => (table.match(/\S+/g) ?? []).map((setting) => setting.split("="));

export class Kernel {
  readonly bootId: string;
  readonly sysctls = new Map<string, string>();
  readonly modules = new Set<string>();
  readonly swaps = new Set<string>();
  readonly links = new Set<string>();
  /** Lines of `iptables-save`'s filter table. */
  readonly rules = new Set<string>();
  /** The TCP ports that something listens on. */
  readonly ports = new Set<number>();

  /** Boots, or goes on as `original` on a copy of its files. */
  constructor(
    private readonly files: Filesystem,
    private readonly mounts: Mounts,
    hardware: Hardware,
    original?: Kernel,
  ) {
    this.bootId = original?.bootId ?? randomUUID();
    if (original) this.#copy(original);
    else this.#boot(hardware);
  }

  #copy(original: Kernel): void {
    for (const kind of ["modules", "swaps", "links", "rules"] as const)
      for (const name of original[kind]) this[kind].add(name);
    for (const port of original.ports) this.ports.add(port);
    for (const [key, value] of original.sysctls) this.#addSysctl(key, value);
    this.#addTables();
  }

  #boot({ memoryMiB = 4096 }: Hardware): void {
    const { files } = this;
    this.links.add("lo").add("eth0");
    this.ports.add(22);
    for (const path of ["/proc", "/sys", "/dev", "/run", "/tmp"]) files.remove(path);
    for (const path of ["/sys/module", "/run/systemd/system", "/tmp"]) files.makeDirectories(path);
    for (const path of ["/dev/null", "/dev/kmsg"]) files.put(path, "", 0o666).device = () => undefined;
    files.put("/proc/meminfo", `MemTotal: ${memoryMiB * 1024} kB\nMemAvailable: ${memoryMiB * 768} kB\n`);
    files.put("/proc/self/uid_map", "         0          0 4294967295\n");
    files.put(DISK.device, "", 0o660);
    files.makeDirectories(posix.dirname(DISK.byLabel));
    files.link(DISK.device, DISK.byLabel);
    files.put("/proc/self/ns/net", "");
    files.put("/proc/sys/kernel/random/boot_id", `${this.bootId}\n`);
    this.#addTables();
    files.put("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids\n");
    this.#addSysctls(SYSCTLS);
    this.#applyBootFiles();
  }

  /** A key that the kernel lacks is ignored. */
  setSysctl(key: string, value: string): void {
    if (!this.sysctls.has(key) || this.sysctls.get(key) === value) return;
    const spreads = FORWARDING.slice(0, 2).includes(key);
    for (const each of spreads ? FORWARDING : [key]) this.sysctls.set(each, value);
    if (spreads) this.sysctls.set("net/ipv4/conf/all/accept_redirects", value === "0" ? "1" : "0");
  }

  hasModule(name: string): boolean {
    return Object.hasOwn(MODULES, name);
  }

  loadModule(name: string): void {
    if (this.modules.has(name) || !this.hasModule(name)) return;
    this.modules.add(name);
    this.files.makeDirectories(`/sys/module/${name}`);
    this.#addSysctls(MODULES[name] ?? "");
  }

  unloadModule(name: string): void {
    this.modules.delete(name);
    this.files.remove(`/sys/module/${name}`);
    for (const [key = ""] of settingsIn(MODULES[name] ?? "")) {
      this.sysctls.delete(key);
      this.files.remove(`/proc/sys/${key}`);
    }
  }

  #addTables(): void {
    this.files.put("/proc/self/mountinfo", () => this.mounts.table);
    this.files.put("/proc/swaps", () => asLines([...this.swaps].map((path) => `${path} file 1048572 0 -2`)));
    this.files.put("/proc/net/tcp", () => asLines([...this.ports].map(listeningSocket)));
  }

  #addSysctls(table: string): void {
    for (const [key = "", value = ""] of settingsIn(table)) this.#addSysctl(key, value);
  }

  #addSysctl(key: string, value: string): void {
    this.sysctls.set(key, value);
    const file = this.files.put(`/proc/sys/${key}`, () => `${this.sysctls.get(key)}\n`);
    file.device = (bytes) => this.setSysctl(key, bytes.trim());
  }

  #applyBootFiles(): void {
    const { files } = this;
    const linesIn = (folder: string): string[] =>
      files.list(folder).flatMap((name) => (name.endsWith(".conf") ? linesOf(files.read(`${folder}/${name}`)) : []));
    for (const name of linesIn("/etc/modules-load.d")) this.loadModule(name);
    for (const line of linesIn("/etc/sysctl.d")) {
      const [, key, value = ""] = /^-?([\w.-]+)\s*=\s*(.*)$/.exec(line) ?? [];
      if (key) this.setSysctl(key.replaceAll(".", "/"), value);
    }
    for (const [, path = "", options = ""] of (files.readIfThere("/etc/fstab") ?? "").matchAll(
      /^(\/\S+)\s+\S+\s+swap\s+(\S+)/gm,
    )) {
      if (!options.split(",").includes("noauto")) this.swaps.add(path);
    }
  }
}

function listeningSocket(port: number, index: number): string {
  return `   ${index}: 00000000:${port.toString(16).toUpperCase().padStart(4, "0")} 00000000:0000 0A 0`;
}
