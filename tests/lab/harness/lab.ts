import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Background, labCommand, orThrow, type Result, type RunOptions, startLabCommand } from "./process";
import { parseSnapshot, type Snapshot, snapshotScript } from "./snapshot";
import { editStackFile, type StackConfig, stackFile } from "./stack-file";

export type Kind = "stand-in" | "instant" | "release";

/** A command's words, and last, if it needs any, its options. */
type Words = string[] | [...string[], RunOptions];

/** The releases on the mirror. */
export interface Versions {
  /** What a fresh stack names. */
  current: string;
  olderPatch: string;
  /** Not expected of a folder in `K3S_LAB_RELEASES`. */
  olderMinor?: string;
  /** Two minor releases behind. Only the lab's own kinds have one. */
  distant?: string;
  /** Exits when it is started. Only the lab's own kinds have one. */
  broken?: string;
}

function versionsOf(kind: Kind): Versions {
  const [current, olderMinor] = ["v1.34.3+k3s1", "v1.33.4+k3s1"];
  if (kind !== "release")
    return { current, olderPatch: "v1.34.0+k3s1", olderMinor, distant: "v1.32.3+k3s1", broken: "v1.34.3+k3s2" };
  // k3s never published v1.34.0+k3s1.
  return { current, olderPatch: "v1.34.1+k3s1", olderMinor: process.env.K3S_LAB_RELEASES ? undefined : olderMinor };
}

const folder = "/var/lib/k3s-pulumi-lab";

/** The running lab, as a journey drives it. Everything goes through `scripts/lab`. */
export class Lab {
  /** Served as `artifacts.mirror`. Its files are links into the cache, so change them with `publish`. */
  readonly mirrorDir = join(folder, "mirror/k3s");
  /** The mirror's log, which names every URL that was asked for. */
  readonly mirrorLog = join(folder, "mirror.log");
  /** An empty folder that goes with the lab. */
  readonly scratch = join(folder, "scratch");
  /** The operator's home, where ssh also looks for its config. */
  readonly home = join(folder, "home");
  readonly stackFile = stackFile;
  readonly versions: Versions;

  constructor(
    readonly kind: Kind,
    /** Every node, also those that the stack does not list. */
    readonly nodes: string[],
  ) {
    this.versions = versionsOf(kind);
  }

  /** Does not throw when Pulumi fails. */
  pulumi(...words: Words): Promise<Result> {
    const [args, options] = split(words);
    return labCommand(["pulumi", "--non-interactive", "--color=never", ...args], options);
  }

  up(...extra: Words): Promise<Result> {
    return this.change("up", extra);
  }

  refresh(...extra: Words): Promise<Result> {
    return this.change("refresh", extra);
  }

  destroy(...extra: Words): Promise<Result> {
    return this.change("destroy", extra);
  }

  /** Edits the stack file's `k3s:` keys in place. */
  configure(edit: (config: StackConfig) => unknown): Promise<void> {
    return editStackFile(edit);
  }

  /** Returns standard output, and throws on failure. */
  kubectl(...words: Words): Promise<string> {
    const [args, options] = split(words);
    return this.command(["kubectl", ...args], options);
  }

  /** Runs a shell script as root on a node, not through SSH. Returns standard output, and throws on failure. */
  exec(node: string, script: string, options?: Pick<RunOptions, "stdin">): Promise<string> {
    return this.command(["exec", node, "--", "sh", "-c", script], options);
  }

  /** Runs a command in the lab's network. Does not throw when it fails. */
  run(...words: Words): Promise<Result> {
    const [args, options] = split(words);
    return labCommand(["run", ...args], options);
  }

  /** Starts a command in the lab's network. It ends with the lab at the latest. */
  spawn(...words: Words): Background {
    const [args, options] = split(words);
    return startLabCommand(["run", ...args], options, true);
  }

  async address(node: string): Promise<string> {
    return (await this.command(["address", node])).trim();
  }

  /** Cuts the power. */
  async stop(node: string): Promise<void> {
    await this.command(["stop", node]);
  }

  async start(node: string): Promise<void> {
    await this.command(["start", node]);
  }

  async reboot(node: string): Promise<void> {
    await this.command(["reboot", node]);
  }

  async wipe(node: string): Promise<void> {
    await this.command(["wipe", node]);
  }

  /** The node's public host key, as `ssh-ed25519 AAAA…`. */
  async hostKey(node: string): Promise<string> {
    return (await this.exec(node, "cat /etc/ssh/ssh_host_ed25519_key.pub")).trim();
  }

  /** How many connections the node's sshd has seen, whether or not they logged in. */
  async sshLogins(node: string): Promise<number> {
    const journal = await this.exec(node, "journalctl --sync && journalctl --unit ssh --output cat");
    return journal.split("\n").filter((line) => line.startsWith("Connection from ")).length;
  }

  async snapshot(node: string): Promise<Snapshot> {
    const script = `sh -c "$(cat)"`;
    return parseSnapshot(await this.exec(node, script, { stdin: snapshotScript }));
  }

  /** Adds or replaces one file of a release on this lab's mirror. */
  async publish(version: string, asset: string, content: string | Buffer): Promise<void> {
    const path = join(this.mirrorDir, version, asset);
    await mkdir(dirname(path), { recursive: true });
    await rm(path, { force: true });
    await writeFile(path, content);
  }

  private change(command: string, extra: Words): Promise<Result> {
    const [args, options] = split(extra);
    return orThrow(`pulumi ${command}`, this.pulumi(command, "--yes", "--skip-preview", ...args, options));
  }

  private async command(args: string[], options?: RunOptions): Promise<string> {
    return (await orThrow(`lab ${args.join(" ")}`, labCommand(args, options))).stdout;
  }
}

function split(words: Words): [string[], RunOptions] {
  const all: (string | RunOptions)[] = words;
  return [all.filter((word) => typeof word === "string"), all.find((word) => typeof word !== "string") ?? {}];
}
