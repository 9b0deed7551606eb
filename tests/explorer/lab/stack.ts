// The real Pulumi CLI on one stack, in the explorer's terms.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import type { Lab, StackConfig } from "../../lab/harness";
import { Stack } from "../../lab/watch/stack";
import type { Config, StateCommand } from "../ground";
import type { Flags, Label, Verb } from "../steps";
import { encrypterFor } from "./secure-values";

interface Stored {
  urn: string;
  type: string;
  custom: boolean;
}

const labelOf = ({ urn, type }: Stored): Label => `${type.split(":").at(-1)} ${urn.split("::").at(-1)}`;

/** Each error of the diagnostics, as far as the end of its resource's section, and Pulumi's own. */
export function errorsIn(output: string): string {
  const errors = output.matchAll(/^ {4}error: (.*(?:\n {4}(?!error: ).*)*)|^error: (.*)/gm);
  const texts = [...errors].map(([, inSection, own]) => own ?? inSection.replace(/^ {4}/gm, ""));
  return texts.filter((text) => !/^(update|preview) failed$/.test(text)).join("\n");
}

export class LabStack {
  private constructor(
    private readonly stack: Stack,
    private readonly labConfig: StackConfig,
    private readonly encrypt: <T>(config: T) => T,
    private readonly emptyState: string,
  ) {}

  static async create(lab: Lab, name: string): Promise<LabStack> {
    const stack = await Stack.create(lab, name, {});
    const { encryptionsalt } = parse(await readFile(join(stack.folder, `Pulumi.${name}.yaml`), "utf8"));
    return new LabStack(
      stack,
      stack.config,
      await encrypterFor(encryptionsalt),
      await readFile(stack.stateFile, "utf8"),
    );
  }

  get folder(): string {
    return this.stack.folder;
  }

  /** Adds the lab's login and mirror. The containers have their host's cgroups, which the instant k3s does not use. */
  configure(config: Config): Promise<void> {
    const {
      ssh,
      artifacts: { mirror },
    } = this.labConfig;
    const artifacts = { mirror, ...config.artifacts };
    const preflight = { waive: ["cgroup-version", ...(config.preflight?.waive ?? [])] };
    this.stack.config = this.encrypt({ ...config, ssh, artifacts, preflight }) as StackConfig;
    return this.stack.configure(() => undefined);
  }

  async run(verb: Verb, flags: Flags, env: NodeJS.ProcessEnv) {
    const args = [verb, "--yes"];
    for (const [key, value] of Object.entries(flags)) {
      const flag = `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
      if (value === true) args.push(flag);
      if (Array.isArray(value)) for (const label of value) args.push(flag, await this.#urnOf(label));
    }
    const { code, output } = await this.stack.start(args, env).finished;
    const wasKilled = code < 0;
    if (wasKilled) await this.stack.succeed(["cancel", "--yes"]);
    const error = code === 0 ? "" : wasKilled ? "The run was killed." : errorsIn(output) || output;
    return { ok: code === 0, error, log: output };
  }

  async operate(args: string[], env: NodeJS.ProcessEnv) {
    const { lab, folder, name, temporary } = this.stack;
    const options = { cwd: folder, env: { PULUMI_STACK: name, TMPDIR: temporary, ...env } };
    const { code, output, stdout } = await lab.spawn("node", "dist/cli/main.js", ...args, options).finished;
    return { ok: code === 0, error: code === 0 ? "" : output || "The run was killed.", log: stdout };
  }

  async resources(): Promise<Label[]> {
    return (await this.#stored()).filter(({ custom }) => custom).map(labelOf);
  }

  async editState(command: StateCommand, label?: Label): Promise<boolean> {
    const more = command === "delete" ? ["--target-dependents"] : [];
    const { code } = await this.stack.start([
      "state",
      command,
      "--yes",
      ...more,
      label ? await this.#urnOf(label) : "--all",
    ]).finished;
    return code === 0;
  }

  /** What `pulumi stack export` prints, read from the backend's file. */
  async exportState(): Promise<string> {
    const { checkpoint, ...format } = JSON.parse(await readFile(this.stack.stateFile, "utf8"));
    return JSON.stringify({ ...format, deployment: checkpoint.latest });
  }

  async importState(state: string): Promise<void> {
    const path = join(this.folder, "import.json");
    await writeFile(path, state);
    await this.stack.succeed(["stack", "import", "--file", path]);
  }

  /** Forgets whatever a sequence has left in the state. */
  clear(): Promise<void> {
    return writeFile(this.stack.stateFile, this.emptyState);
  }

  async #stored(): Promise<Stored[]> {
    return JSON.parse(await this.exportState()).deployment?.resources ?? [];
  }

  async #urnOf(label: Label): Promise<string> {
    return (await this.#stored()).find((resource) => labelOf(resource) === label).urn;
  }
}
