// Units, their journals, and the restarts that systemd makes by itself.
import type { Supervisor } from "../k3s/process";
import { K3sProcess } from "../k3s/process";
import { versionOfBinary } from "../releases";
import { CommandError, NotModelled } from "../shell/command";
import type { Host } from "./host";

export interface Unit {
  state: "inactive" | "activating" | "active" | "failed";
  /** The starts that systemd made by itself, since the last one that was asked for or `reset-failed`. */
  restarts: number;
  journal: { time: number; text: string }[];
  /** The unit file and its drop-ins as they were loaded. Edits count only after `daemon-reload`. */
  text?: string;
  process?: K3sProcess;
  restartTimer?: NodeJS.Timeout;
}

const UNIT_PATH = ["/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system"];
export const BOOT_LINKS = "/etc/systemd/system/multi-user.target.wants";
const RESTART_MS = 5000;

const mountPointOf = (unit: string): string => `/${unit.replace(/\.mount$/, "").replaceAll("-", "/")}`;

export class Systemd {
  readonly #units = new Map<string, Unit>();
  /** How often k3s has been started on this machine. */
  launches = 0;

  constructor(
    private readonly host: Host,
    original?: Systemd,
  ) {
    if (!original) return;
    this.launches = original.launches;
    for (const [name, { state, restarts, journal, text }] of original.#units) {
      if (state === "activating") throw new NotModelled(`a snapshot while ${name} is starting`);
      this.#units.set(name, { state, restarts, journal: [...journal], text });
    }
  }

  /** Takes in a copy of a process from the machine that this one is a copy of. */
  adopt(original: K3sProcess): void {
    for (const [name, { process }] of original.host.systemd.#units)
      if (process === original) this.unit(name).process = original.copyTo(this.host, this.#supervisorOf(name));
  }

  unit(name: string): Unit {
    const unit = this.#units.get(name) ?? { state: "inactive", restarts: 0, journal: [] };
    this.#units.set(name, unit);
    return unit;
  }

  get activeUnits(): string[] {
    return [...this.#units.keys()].filter((name) => this.isActive(name));
  }

  isActive(name: string): boolean {
    if (name.endsWith(".mount")) return this.host.mounts.paths.includes(mountPointOf(name));
    return ["active", "activating"].includes(this.unit(name).state);
  }

  fileOf(name: string): string | undefined {
    return UNIT_PATH.map((folder) => `${folder}/${name}`).find((path) => this.host.files.lstat(path));
  }

  isMasked(name: string): boolean {
    const path = this.fileOf(name);
    return path !== undefined && this.host.files.realPath(path) === "/dev/null";
  }

  isEnabled(name: string): boolean {
    return this.host.files.lstat(`${BOOT_LINKS}/${name}`) !== undefined;
  }

  /** Nothing when there is no such unit. One that is not in use is read anew each time. */
  textOf(name: string): string | undefined {
    const unit = this.unit(name);
    if (!this.isActive(name) && !this.isEnabled(name)) unit.text = undefined;
    return (unit.text ??= this.#read(name));
  }

  isStale(name: string): boolean {
    return this.textOf(name) !== this.#read(name);
  }

  reload(): void {
    for (const [name, unit] of this.#units) unit.text = this.#read(name);
  }

  start(name: string): void {
    if (this.isMasked(name)) throw new CommandError(`Failed to start ${name}: Unit ${name} is masked.`);
    if (this.textOf(name) === undefined) throw new CommandError(`Failed to start ${name}: Unit ${name} not found.`);
    if (this.isActive(name)) return;
    if (name.endsWith(".mount")) return this.#mount(name);
    this.unit(name).restarts = 0;
    this.#launch(name);
  }

  stop(name: string): void {
    const unit = this.unit(name);
    clearTimeout(unit.restartTimer);
    unit.process?.end();
    unit.process = undefined;
    if (unit.state !== "failed") unit.state = "inactive";
  }

  boot(): void {
    this.reload();
    for (const name of this.host.files.list(BOOT_LINKS))
      if (this.textOf(name) && !this.isMasked(name)) this.start(name);
  }

  halt(): void {
    for (const name of this.#units.keys()) this.stop(name);
  }

  #read(name: string): string | undefined {
    const { files } = this.host;
    const main = files.readIfThere(this.fileOf(name) ?? "");
    const folders = UNIT_PATH.map((folder) => `${folder}/${name}.d`);
    const dropIns = folders.flatMap((folder) =>
      files.list(folder).flatMap((file) => (file.endsWith(".conf") ? files.read(`${folder}/${file}`) : [])),
    );
    return main === undefined ? undefined : [main, ...dropIns].join("\n");
  }

  #settings(name: string, key: string): string[] {
    return [...(this.unit(name).text ?? "").matchAll(new RegExp(`^${key}=(.*)$`, "gm"))].map(([, value = ""]) => value);
  }

  #mount(name: string): void {
    const [what = "", options = ""] = ["What", "Options"].map((key) => this.#settings(name, key).at(-1));
    this.host.mounts.mount(what, mountPointOf(name), options.split(","));
  }

  /** Starts the units that an `ExecStartPre` names, and says whether all of them could be. */
  #startPrerequisites(name: string): boolean {
    const units = this.#settings(name, "ExecStartPre").flatMap((line) => line.match(/\S+\.mount\b/g) ?? []);
    try {
      for (const unit of units) this.start(unit);
      return true;
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.#supervisorOf(name).log(error.message);
      return false;
    }
  }

  #launch(name: string): void {
    const unit = this.unit(name);
    if (!this.#startPrerequisites(name)) return this.#exited(name);
    const [program = "", role, ...args] = this.#settings(name, "ExecStart").at(-1)?.trim().split(/\s+/) ?? [];
    if (!program && name.startsWith("k3s")) return this.#supervisorOf(name).log("Service has no ExecStart=. Refusing.");
    // Any other service simply runs.
    if (!program.endsWith("/k3s")) return void (unit.state = "active");
    if (role !== "server" && role !== "agent") throw new NotModelled(`a unit that runs k3s ${role}`);

    const supervisor = this.#supervisorOf(name);
    const version = versionOfBinary(this.host.files.readIfThere(program) ?? "");
    unit.state = "activating";
    this.launches++;
    if (!version) {
      supervisor.log(`${name}: Failed to execute ${program}`);
      return supervisor.exited();
    }
    unit.process = new K3sProcess(this.host, { role, version }, supervisor);
    unit.process.start(args);
  }

  #supervisorOf(name: string): Supervisor {
    const unit = this.unit(name);
    return {
      log: (text) => void unit.journal.push({ time: Date.now(), text }),
      notify: () => void (unit.state = "active"),
      exited: () => this.#exited(name),
    };
  }

  #exited(name: string): void {
    const unit = this.unit(name);
    unit.process = undefined;
    if (this.#settings(name, "Restart").at(-1) !== "always") return void (unit.state = "inactive");
    unit.state = "activating";
    unit.restartTimer = setTimeout(() => {
      unit.restarts++;
      this.#launch(name);
    }, RESTART_MS);
  }
}
