// A stack in a project folder of its own, so that several can run side by side in one lab.
import { mkdir, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import type { Background, Lab, Result, StackConfig } from "../harness";
import { checkout, orThrow } from "../harness/process";

export type Roles = Record<string, "server" | "agent">;

export const UNATTENDED = ["--yes", "--skip-preview"];

export class Stack {
  readonly folder: string;
  /** Its runs' TMPDIR. */
  readonly temporary: string;
  config!: StackConfig;
  #header: object = {};
  readonly #addresses: Record<string, string> = {};

  private constructor(
    readonly lab: Lab,
    readonly name: string,
  ) {
    this.folder = join(lab.scratch, name);
    this.temporary = join(this.folder, "tmp");
  }

  /** With the settings of the lab's own stack, and these nodes. `program` runs in place of the product's. */
  static async create(lab: Lab, name: string, roles: Roles, program?: string): Promise<Stack> {
    const stack = new Stack(lab, name);
    await mkdir(stack.temporary, { recursive: true });
    const shared = ["Pulumi.yaml", "plugin", "node_modules", ...(program ? [] : ["package.json", "dist"])];
    for (const file of shared) await symlink(join(checkout, file), join(stack.folder, file));
    if (program) await writeFile(join(stack.folder, "index.js"), program);
    await stack.succeed(["stack", "init", name]);
    stack.#header = parse(await readFile(stack.#file, "utf8"));

    const { config } = parse(await readFile(lab.stackFile, "utf8"));
    stack.config = {
      version: config["k3s:version"],
      ssh: config["k3s:ssh"],
      artifacts: config["k3s:artifacts"],
      nodes: {},
    };
    await stack.list(roles);
    return stack;
  }

  async configure(edit: (config: StackConfig) => unknown): Promise<void> {
    await edit(this.config);
    const config = Object.fromEntries(Object.entries(this.config).map(([key, value]) => [`k3s:${key}`, value]));
    await writeFile(this.#file, JSON.stringify({ ...this.#header, config }));
  }

  /** Makes these the stack's nodes. */
  async list(roles: Roles): Promise<void> {
    const nodes: StackConfig["nodes"] = {};
    for (const [node, role] of Object.entries(roles)) {
      nodes[node] = { host: (this.#addresses[node] ??= await this.lab.address(node)), role };
    }
    await this.configure((config) => (config.nodes = nodes));
  }

  /** The name of a node that the stack lists, or has listed. */
  nodeAt(host: string): string {
    return Object.keys(this.#addresses).find((node) => this.#addresses[node] === host) ?? host;
  }

  start(args: string[], env: NodeJS.ProcessEnv = {}): Background {
    const options = { cwd: this.folder, env: { PULUMI_STACK: this.name, TMPDIR: this.temporary, ...env } };
    return this.lab.spawn("pulumi", "--non-interactive", "--color=never", ...args, options);
  }

  succeed(args: string[], env?: NodeJS.ProcessEnv): Promise<Result> {
    return orThrow(`pulumi ${args.join(" ")}`, this.start(args, env).finished);
  }

  get stateFile(): string {
    return join(this.lab.scratch, "../backend/.pulumi/stacks/k3s-pulumi", `${this.name}.json`);
  }

  async stateBytes(): Promise<number> {
    return (await stat(this.stateFile)).size;
  }

  get #file(): string {
    return join(this.folder, `Pulumi.${this.name}.yaml`);
  }
}
