// `import PATH`: its options, and what it prints.
import { Option } from "commander";
import { quote } from "shlex";
import { formatPath } from "../../config/problems";
import { convertInventory } from "./convert";
import type { Note } from "./ansible/inventory";
import type { LoadOptions } from "./ansible/load";
import { splitSecrets } from "./secrets";
import { isTooLarge, renderStackFile, storeInStack } from "./stack-file";
import type { GroupOptions } from "./translate/roles";

const MAX_NAMES = 6;

/** One line for each file and reason. */
function formatNotes(notes: Note[], maxNames = Infinity): string[] {
  const groups = Map.groupBy(notes, ({ file, why }) => `${file}\n${why}`);
  return [...groups.keys()].sort().map((key) => {
    const [file, why] = key.split("\n");
    const names = [...new Set(groups.get(key)?.map(({ name }) => name))];
    const more = names.length > maxNames ? ` and ${names.length - maxNames} more (see --verbose)` : "";
    return `  ${file}: ${names.slice(0, maxNames).join(", ")}${more}: ${why}`;
  });
}

function printSection(heading: string, lines: string[]): void {
  if (lines.length > 0) console.error([heading, ...lines].join("\n"));
}

export interface InventoryOptions extends LoadOptions, GroupOptions {
  stack?: string;
  k3sVersion?: string;
  verbose?: boolean;
}

/** The options that only an inventory takes. */
export const inventoryOptions = [
  new Option("--k3s-version <release>", "the k3s version, for an inventory that does not have one"),
  new Option("--server-group <groups>", "the inventory's groups of servers, separated by commas"),
  new Option("--agent-group <groups>", "the inventory's groups of agents, separated by commas"),
  new Option("--playbook <file>", "the playbook that built the cluster, if it is not found near the inventory"),
  new Option("--decrypt", "decrypt Vault and SOPS values with your ansible-vault and sops"),
  new Option("--vault-password-file <file>", "the password file for ansible-vault; implies --decrypt"),
  new Option("--verbose", "name every harmless leftover"),
];

const INCOMPLETE = "# Incomplete: see the report of `k3s-pulumi import` before you use this file.\n";

export async function importInventory(path: string, options: InventoryOptions): Promise<void> {
  const { stack, k3sVersion, verbose } = options;
  const { config, notes, problems, wasEncrypted } = convertInventory(path, k3sVersion, options);
  const { plain, secrets } = splitSecrets(config, wasEncrypted);
  const losses = formatNotes(notes.filter(({ harmless }) => !harmless));
  const errors = problems.map(({ path: key, message }) => `  ${formatPath(key)}: ${message}`);
  if (isTooLarge(plain))
    errors.push("  k3s:nodes: is larger than Pulumi can pass to a program; move the nodes to k3s:nodesFile");
  const isRight = losses.length + errors.length === 0;
  if (!isRight) process.exitCode = 1;

  printSection("The stack file does not describe the same cluster as the inventory:", losses);
  printSection("Fix these errors in the stack file before you use it:", errors);
  if (stack) console.error(`Wrote ${await storeInStack(stack, plain, secrets)}, with its secrets encrypted.`);
  else process.stdout.write((isRight ? "" : INCOMPLETE) + renderStackFile(plain));
  printSection(
    "Secrets are not printed. Import with --stack NAME to store them encrypted, or set each one:",
    stack ? [] : secrets.map(({ key }) => `  pulumi config set --secret --path ${quote(key)}`),
  );
  const leftovers = notes.filter(({ harmless }) => harmless);
  printSection("Harmless leftovers:", formatNotes(leftovers, verbose ? Infinity : MAX_NAMES));
}
