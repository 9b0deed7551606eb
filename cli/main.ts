#!/usr/bin/env node
// The few jobs that are not desired state. Each command is a file or folder that exports a commander `Command`.
import { Command } from "commander";
import { keepCompiledCode } from "../providers/common/cache";

/** In the order of the help. Only the one that is run is loaded. */
const COMMANDS: Record<string, () => Promise<Command>> = {
  init: async () => (await import("./init/index.js")).initCommand,
  status: async () => (await import("./status/index.js")).statusCommand,
  verify: async () => (await import("./verify.js")).verifyCommand,
  snapshot: async () => (await import("./backup/snapshot.js")).snapshotCommand,
  restore: async () => (await import("./backup/restore.js")).restoreCommand,
  import: async () => (await import("./import/index.js")).importCommand,
  relocate: async () => (await import("./relocate.js")).relocateCommand,
  restart: async () => (await import("./operations/rolling.js")).restartCommand,
  reboot: async () => (await import("./operations/rolling.js")).rebootCommand,
  patch: async () => (await import("./operations/rolling.js")).patchCommand,
  exec: async () => (await import("./operations/exec.js")).execCommand,
  logs: async () => (await import("./operations/logs.js")).logsCommand,
  kubeconfig: async () => (await import("./operations/kubeconfig.js")).kubeconfigCommand,
  "support-bundle": async () => (await import("./operations/support-bundle.js")).supportBundleCommand,
};

async function main(): Promise<void> {
  keepCompiledCode();
  const named = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
  const program = new Command("k3s-pulumi").description("Jobs around a k3s cluster that Pulumi manages");
  for (const [, load] of named.length > 0 ? named : Object.entries(COMMANDS)) program.addCommand(await load());
  await program.parseAsync();
}

main().catch((error: unknown) => {
  console.error(`k3s-pulumi: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
});
