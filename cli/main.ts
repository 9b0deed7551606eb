#!/usr/bin/env node
// The few jobs that are not desired state. Each command is a file or folder that exports a commander `Command`.
import { Command } from "commander";
import { restoreCommand } from "./backup/restore";
import { snapshotCommand } from "./backup/snapshot";
import { importCommand } from "./import";
import { initCommand } from "./init";
import { relocateCommand } from "./relocate";
import { operationCommands } from "./operations";
import { statusCommand } from "./status";
import { verifyCommand } from "./verify";

const program = new Command("k3s-pulumi").description("Jobs around a k3s cluster that Pulumi manages");
for (const command of [
  initCommand,
  statusCommand,
  verifyCommand,
  snapshotCommand,
  restoreCommand,
  importCommand,
  relocateCommand,
])
  program.addCommand(command);
for (const command of operationCommands) program.addCommand(command);

program.parseAsync().catch((error: unknown) => {
  console.error(`k3s-pulumi: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
});
