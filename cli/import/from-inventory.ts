// `import PATH`: its options, and what it prints.
import { Option } from "commander";
import { quote } from "shlex";
import { formatPath } from "../../config/problems";
import { convertInventory } from "./convert";
import type { Note } from "./ansible/inventory";
import { splitSecrets } from "./secrets";
import { isTooLarge, renderStackFile, storeInStack } from "./stack-file";

/** One line for each file and reason. */
function formatNotes(notes: Note[]): string[] {
  const groups = Map.groupBy(notes, ({ file, why }) => `${file}\n${why}`);
  return [...groups.keys()].sort().map((key) => {
    const [file, why] = key.split("\n");
    const names = new Set(groups.get(key)?.map(({ name }) => name));
    return `  ${file}: ${[...names].join(", ")}: ${why}`;
  });
}

function printSection(heading: string, lines: string[]): void {
  if (lines.length > 0) console.error([heading, ...lines].join("\n"));
}

export interface InventoryOptions {
  stack?: string;
  k3sVersion?: string;
}

/** The options that only an inventory takes. */
export const inventoryOptions = [
  new Option("--k3s-version <release>", "the k3s version, for an inventory that does not have one"),
];

export async function importInventory(path: string, { stack, k3sVersion }: InventoryOptions): Promise<void> {
  const { config, notes, problems } = convertInventory(path, k3sVersion);
  const { plain, secrets } = splitSecrets(config);
  if (stack) console.error(`Wrote ${await storeInStack(stack, plain, secrets)}, with its secrets encrypted.`);
  else process.stdout.write(renderStackFile(plain));

  printSection("These were not imported, or were changed:", formatNotes(notes));
  printSection(
    "Secrets are not printed. Import with --stack NAME to store them encrypted, or set each one:",
    stack ? [] : secrets.map(({ key }) => `  pulumi config set --secret --path ${quote(key)}`),
  );
  const errors = problems.map(({ path: key, message }) => `  ${formatPath(key)}: ${message}`);
  if (isTooLarge(plain))
    errors.push("  k3s:nodes: is larger than Pulumi can pass to a program; move the nodes to k3s:nodesFile");
  printSection("Fix these errors in the stack file before you use it:", errors);
  if (errors.length > 0) process.exitCode = 1;
}
