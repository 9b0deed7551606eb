// All that the product asks of an init system. Each one implements this in a file of its own.
import type { Role } from "../../../config/flags";
import type { Item } from "../../ledger/kind";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";

export interface ServiceState {
  masked: boolean;
  enabled: boolean;
  active: boolean;
}

export interface ServiceStatus extends ServiceState {
  exists: boolean;
  /** False for a static or generated service, which cannot be enabled or disabled. */
  installable: boolean;
  /** Active and past its start. */
  running: boolean;
  /** Times that the manager has started it again by itself. */
  restarts: number;
}

export interface K3sService {
  name: string;
  role: Role;
  binary: string;
  env: Record<string, string | string[]>;
}

export interface ServiceFiles {
  definition: string;
  environment: string;
  /** The link that starts it at boot. */
  atBoot: string;
}

export interface MountDefinition {
  what: string;
  where: string;
  type?: string;
  options: string[];
}

export interface LogRange {
  /** A time as a person types it, or an age such as `10m`. */
  since?: string;
  /** Only the last so many. */
  lines?: number;
  /** The `cursor` of an earlier reading. */
  after?: string;
}

export interface ServiceManager {
  status(machine: Machine, name: string): Promise<ServiceStatus>;
  /** Succeeds when any of them is active. */
  isActive(...names: string[]): Script;
  /** Sets the given parts of a service's state, and waits for that. */
  set(name: string, state: Partial<ServiceState>): Script;
  /** Does not wait, since k3s's start can depend on other machines. */
  start(name: string): Script;
  /** Also succeeds for a service that does not exist. */
  stop(name: string, options?: { disable: boolean }): Script;
  /** Stops a service, and clears its count of restarts and a mask that lasts until the next boot. */
  reset(name: string): Script;
  /** Stops a service for good, and kills the processes of k3s and its pods. */
  killK3s(name: string): Script;
  /** Prints the id of the main process, or 0. */
  mainProcess(name: string): Script;
  /** Prints the last lines of the log since a Unix time. `command` is how a person reads all of it. */
  log(name: string, since: string, count?: number): { script: Script; command: string };
  /** The log with its times, for a person. There may be no `cursor` when there is no text. */
  readLog(machine: Machine, name: string, range: LogRange): Promise<{ text: string; cursor?: string }>;
  /** Commands that show a person how a service is defined and doing, without its environment. */
  describe(name: string): Script[];

  /** Commands that a ledger stores, to run after a file is written or put back. */
  commands: {
    /** For a file that the manager itself reads. */
    reload: string[];
    /** The same, for any file: nothing when the manager does not read `path`. */
    reloadFor(path: string): string[] | undefined;
    restartIfActive(name: string): string[];
    reloadIfActive(name: string): string[];
  };

  /** Where a service of k3s is defined, by us or by its own installer. */
  filesOf(name: string): ServiceFiles;
  /** The files that define k3s's service, and those that start it at boot. */
  k3sFiles(service: K3sService): { definition: Item[]; atBoot: Item[] };
  /** Keeps a service that exits from being started again, until the next boot. */
  withoutRestarts(name: string): Item[];

  boot: {
    reboot: Script;
    /** Waits until the boot has finished, for up to two minutes. */
    wait: Script;
    /** The rc.local that runs at boot, if any does. */
    rcLocalPath(machine: Machine): Promise<string | undefined>;
    rcLocalBeforeK3s(): Item[];
    commandsBeforeK3s(description: string, commands: string[]): Item[];
  };

  mounts: {
    /** With those of `beforeK3s`, the files that mount it at every boot, without holding up the boot or sshd if it fails. */
    files(mount: MountDefinition): Item[];
    /** The one of those files that the machine's owner may have written already. */
    definitionOf(path: string): string;
    /** Keeps k3s from starting until these are mounted. */
    beforeK3s(paths: string[]): Item[];
    /** Mounts what the files define, and waits for that. */
    mount(path: string): Script;
    /** Clears a failure of a mount that is no longer wanted. */
    forget(path: string): Script;
  };

  swap: {
    /** Prints what can switch swap on, besides fstab. */
    listSources: Script;
    /** The state that keeps each of those from it. */
    statesFor(sources: string): [string, Partial<ServiceState>][];
    /** Sets up a device that `swapon` alone cannot bring back. */
    start(path: string): Script;
  };
}
