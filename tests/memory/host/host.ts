// One machine's disk, kernel and service manager.
import { randomBytes } from "node:crypto";
import type { Network } from "../k3s/network";
import type { Command } from "../shell/command";
import { NotModelled } from "../shell/command";
import { contentOf, copyOf, Filesystem, newDirectory } from "./filesystem";
import type { Hardware } from "./image";
import { installImage } from "./image";
import { Kernel } from "./kernel";
import { Mounts } from "./mounts";
import { Systemd } from "./systemd";

export class Host {
  readonly files: Filesystem;
  readonly mounts: Mounts;
  readonly systemd: Systemd;
  hostKey: string;
  readonly hostname: string;
  /** Further addresses on its interface. SSH does not arrive at them. */
  aliases: string[] = [];
  kernel!: Kernel;
  isOn = false;

  /** A blank machine, or a copy of `original` without its k3s processes. */
  constructor(
    public address: string,
    readonly hardware: Hardware,
    readonly network: Network,
    private readonly commands: Map<string, Command>,
    original?: Host,
  ) {
    this.files = new Filesystem(original?.files);
    if (original?.mounts.paths.length) throw new NotModelled("a snapshot while something is mounted");
    this.mounts = new Mounts(this.files, original ? copyOf(original.mounts.disk) : newDirectory());
    this.systemd = new Systemd(this, original?.systemd);
    this.hostKey = original?.hostKey ?? `ssh-ed25519 ${randomBytes(51).toString("base64")}`;
    this.hostname = original?.hostname ?? hardware.hostname ?? `host-${address.replace(/\W/g, "-")}`;
    if (original) {
      this.kernel = new Kernel(this.files, this.mounts, hardware, original.kernel);
      this.isOn = original.isOn;
    } else {
      installImage(this.files, hardware);
      this.powerOn();
    }
  }

  hasAddress(address: string): boolean {
    return address === this.address || this.aliases.includes(address);
  }

  command(name: string): Command | undefined {
    return this.network.commands.get(name) ?? this.commands.get(name);
  }

  powerOn(): void {
    if (this.isOn) return;
    this.isOn = true;
    this.kernel = new Kernel(this.files, this.mounts, this.hardware);
    this.systemd.boot();
  }

  powerOff(): void {
    this.isOn = false;
    this.systemd.halt();
    this.mounts.unmountAll();
  }

  /** Everything that an uninstall must put back, each with a description to compare. */
  inventory(): Map<string, string> {
    const { sysctls, modules, swaps, links, rules } = this.kernel;
    const all = new Map<string, string>();
    for (const [path, inode] of [...this.files.walk(), ...this.files.walk("disk ", this.mounts.disk)]) {
      if (/^\/(proc|sys)\//.test(path)) continue;
      const content = inode.type === "file" ? contentOf(inode) : inode.type === "link" ? inode.target : "";
      all.set(path, `${inode.type} ${inode.mode} ${inode.owner} ${content}`);
    }
    for (const [key, value] of sysctls) all.set(`sysctl ${key}`, value);
    const sets = { module: modules, swap: swaps, link: links, rule: rules, service: this.systemd.activeUnits };
    for (const path of this.mounts.paths) all.set(`mount ${path}`, "");
    for (const [kind, names] of Object.entries(sets)) for (const name of names) all.set(`${kind} ${name}`, "");
    return all;
  }
}
