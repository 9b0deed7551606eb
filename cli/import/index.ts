import { Command } from "commander";
import type { ClusterOptions } from "./cluster";
import { clusterOptions, importCluster } from "./cluster";
import type { InventoryOptions } from "./from-inventory";
import { importInventory, inventoryOptions } from "./from-inventory";

type Options = InventoryOptions & ClusterOptions & { from?: string };

function importEither(path: string | undefined, options: Options, command: Command): Promise<void> {
  const { from } = options;
  const unused = (from === undefined ? clusterOptions : inventoryOptions).find(
    (option) => command.getOptionValueSource(option.attributeName()) === "cli",
  );
  if (unused) throw new Error(`${unused.long} is only for ${from === undefined ? "--from" : "an inventory"}`);
  if (path !== undefined && from === undefined) return importInventory(path, options);
  if (path === undefined && from !== undefined) return importCluster(from, options);
  throw new Error("give either the path of an inventory, or --from and a server of a running cluster");
}

export const importCommand = new Command("import")
  .description("write the stack file of a running cluster, or of an Ansible inventory")
  .argument("[path]", "an inventory file or folder")
  .option("--from <server>", "read the cluster through this server: user@host:port, or an ssh alias")
  .option("--stack <name>", "write it to this stack of the current project, with its secrets encrypted")
  .action(importEither);
for (const option of [...clusterOptions, ...inventoryOptions]) importCommand.addOption(option);
