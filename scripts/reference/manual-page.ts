import { MAX_NODES } from "../../config/parse";
import { MAX_FILE_MIB } from "../../config/yaml-file";
import { defaultOf, formsOf, listOptions, type Option } from "./options";

const INTRODUCTION = `<!-- Generated from config/ by scripts/reference/write. Edit the descriptions there. -->

# Configuration

A stack file holds these keys under \`config:\`, each top-level key with the prefix \`k3s:\`. The library's \`Cluster\` takes the
same keys without it. The column "Change" tells what changing a key does to a running cluster: it is **free**, it
**restarts** k3s on the nodes concerned, or it is **refused**.

For completion in an editor that has the YAML language server, start the file with:

\`\`\`yaml
# yaml-language-server: $schema=stack.schema.json
\`\`\`

## Values

- \`"22"\` is 22, \`yes\` and \`"true"\` are true, one item is a list of one, and an empty section is not set. Words such as roles
  take any letter case. A local path may start with \`~\`; a relative one starts at the project.
- Quote what only looks like a number: \`"0644"\`, \`"1.30"\`, \`"007"\`, and integers from 2^63. YAML would change them, so
  they are refused unquoted. \`pulumi config set\` rewrites the whole file as YAML read it, so quote them first.
- Set a secret with \`pulumi config set --secret --path k3s:ssh.sudoPassword\`. A name with dots goes in brackets:
  \`--path 'k3s:nodes["cp1.example.com"].host'\`.

## Limits

A cluster has up to ${MAX_NODES} nodes. On Linux, Pulumi cannot pass more than 128 KiB of config to a program, and fails with
"argument list too long" at roughly a thousand nodes. List larger fleets in \`nodesFile\`, which may have ${MAX_FILE_MIB} MiB.
`;

const code = (value: unknown): string => `\`${typeof value === "string" ? value : JSON.stringify(value)}\``;

function meaning({ shape, sameAs }: Option): string {
  const text = shape.description ?? "";
  const choices = formsOf(shape.items ?? shape).flatMap((form) => form.enum ?? []);
  const unnamed = choices.some((choice) => !text.includes(String(choice)));
  return [
    text,
    unnamed && `One of ${choices.map(code).join(", ")}.`,
    sameAs && `Its keys: [${sameAs}](#${sameAs.toLowerCase()}).`,
  ]
    .filter(Boolean)
    .join(" ");
}

function table(options: Option[]): string {
  const row = (option: Option): string[] => {
    const { path, shape, required } = option;
    const unset = defaultOf(shape) === undefined ? "" : code(defaultOf(shape));
    return [code(path), meaning(option), required ? "required" : unset, shape.change ?? ""];
  };
  const rows = [["Key", "Meaning", "Default", "Change"], ["-", "-", "-", "-"], ...options.map(row)];
  const lines = rows.map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`);
  // Aligned columns would be hundreds of characters wide, and would all change with the longest cell.
  return ["<!-- prettier-ignore -->", ...lines].join("\n");
}

export function manualPage(): string {
  const subjects = [...Map.groupBy(listOptions(), ({ path }) => /^\w+/.exec(path)?.[0])];
  const single = subjects.filter(([, options]) => options.length === 1).flatMap(([, options]) => options);
  const sections = subjects
    .filter(([, options]) => options.length > 1)
    .map(([key, options]) => `## ${key}\n\n${table(options)}\n`);
  return [INTRODUCTION, `## The cluster\n\n${table(single)}\n`, ...sections].join("\n");
}
