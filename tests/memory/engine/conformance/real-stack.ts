// The toys' program under Pulumi itself, with its state in a folder.
import { spawnSync } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Options, Properties } from "..";

const urnsOf = (flag: string, labels = []) => labels.flatMap((label) => [flag, `**:${label.replace(" ", "::")}`]);

function argumentsOf({ refresh, replace, target, exclude, targetDependents, continueOnError }: Options) {
  return [
    ...urnsOf("--replace", replace),
    ...urnsOf("--target", target),
    ...urnsOf("--exclude", exclude),
    ...(refresh ? ["--refresh"] : []),
    ...(targetDependents ? ["--target-dependents"] : []),
    ...(continueOnError ? ["--continue-on-error"] : []),
  ];
}

export function realStack(pulumi: string, folder: string) {
  const project = { name: "toys", runtime: { name: "nodejs", options: { typescript: false } }, main: "index.mjs" };
  writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify(project));
  writeFileSync(join(folder, "package.json"), "{}");
  symlinkSync(join(__dirname, "../../../../node_modules"), join(folder, "node_modules"));
  const local = {
    PULUMI_HOME: join(folder, "home"),
    PULUMI_BACKEND_URL: `file://${folder}`,
    PULUMI_CONFIG_PASSPHRASE: "toys",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  };
  const run = (args: string[], env = {}) => {
    const options = { cwd: folder, env: { ...process.env, ...local, ...env }, encoding: "utf8" } as const;
    const { status, stdout, stderr } = spawnSync(pulumi, [...args, "--non-interactive"], options);
    return { ok: status === 0, error: stdout + stderr };
  };
  run(["stack", "init", "dev"]);

  const command =
    (...args: string[]) =>
    async (options: Options = {}) => {
      const toys = JSON.stringify(join(__dirname, "toys.mjs"));
      const source = `import { program } from ${toys};\nprogram(${JSON.stringify(stack.config)});\n`;
      writeFileSync(join(folder, "index.mjs"), source);
      return run([...args, ...argumentsOf(options)], options.env);
    };
  const stack = {
    config: {} as Properties,
    preview: command("preview"),
    up: command("up", "--yes", "--skip-preview"),
    refresh: command("refresh", "--yes", "--skip-preview"),
    destroy: command("destroy", "--yes", "--skip-preview"),
  };
  return stack;
}
