import { Command } from "commander";
import { importInventory, inventoryOptions } from "./from-inventory";

export const importCommand = new Command("import")
  .description("convert an Ansible inventory to a stack file")
  .argument("<path>", "an inventory file or folder")
  .option("--stack <name>", "write it to this stack of the current project, with its secrets encrypted")
  .action(importInventory);
for (const option of inventoryOptions) importCommand.addOption(option);
