// The toys' program under Pulumi itself, with its state in a folder.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Options, Properties } from "..";

const urnsOf = (flag: string, labels = []) => labels.flatMap((label) => [flag, `**:${label.replace(" ", "::")}`]);

const urnOf = (label: string) => `urn:pulumi:dev::toys::pulumi-nodejs:dynamic/toys:${label.replace(" ", "::")}`;

function argumentsOf(options: Options) {
  const { refresh, replace, target, targetReplace, exclude, targetDependents, continueOnError, runProgram } = options;
  return [
    ...urnsOf("--target-replace", targetReplace),
    ...(runProgram ? ["--run-program"] : []),
    ...urnsOf("--replace", replace),
    ...urnsOf("--target", target),
    ...urnsOf("--exclude", exclude),
    ...(refresh ? ["--refresh"] : []),
    ...(targetDependents ? ["--target-dependents"] : []),
    ...(continueOnError ? ["--continue-on-error"] : []),
  ];
}

/** A killed engine leaves its plugins behind, in the session that it was started in. */
function endSession(leader: number) {
  const { stdout } = spawnSync("ps", ["-o", "pid=", "-s", String(leader)], { encoding: "utf8" });
  spawnSync("sh", ["-c", 'kill -KILL "$@"', "sh", ...(stdout.match(/\d+/g) ?? [])]);
}

export async function realStack(folder: string) {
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
  const run = async (args: string[], env = {}) => {
    // A file, since the plugins of a killed engine would hold a pipe open.
    const log = join(folder, "log");
    const output = openSync(log, "w");
    const options = { cwd: folder, env: { ...process.env, ...local, ...env }, detached: true };
    const engine = spawn("sh", ["-c", 'TOY_ENGINE=$$ exec pulumi "$@" --non-interactive', "sh", ...args], {
      ...options,
      stdio: ["ignore", output, output],
    });
    const [status, signal] = await once(engine, "exit");
    closeSync(output);
    if (signal) {
      endSession(engine.pid);
      // As `pulumi cancel` does.
      rmSync(join(folder, ".pulumi/locks"), { recursive: true });
    }
    return { ok: status === 0, error: readFileSync(log, "utf8") };
  };
  await run(["stack", "init", "dev"]);
  const checkpoint = () => JSON.parse(readFileSync(join(folder, ".pulumi/stacks/toys/dev.json"), "utf8")).checkpoint;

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
    taint: (label: string) => run(["state", "taint", "--yes", urnOf(label)]),
    deleteFromState: (label: string, options: Options) =>
      run(["state", "delete", "--yes", urnOf(label), ...argumentsOf(options)]),
    exportState: async () => (await run(["stack", "export"])).error,
    importState(exported: string) {
      writeFileSync(join(folder, "exported.json"), exported);
      return run(["stack", "import", "--file", "exported.json"]);
    },
    stateInClear: () => JSON.stringify(checkpoint().latest.resources),
  };
  return stack;
}
