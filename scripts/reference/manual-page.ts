import { MAX_NODES } from "../../config/parse";
import { MAX_ALIASED_MIB, MAX_FILE_MIB } from "../../config/yaml-file";
import { defaultOf, formsOf, listOptions, type Option } from "./options";

const INTRODUCTION = `<!-- Generated from config/ by scripts/reference/write. Edit the descriptions there. -->

# Configuration reference

These keys go under \`config:\` in a stack file. Each top-level key has the prefix \`k3s:\`. The library's \`Cluster\` takes the
same keys without the prefix.

The column "Change" tells you what happens when you change a key on a running cluster:

| Change | Meaning |
| - | - |
| free | The change is applied without restarting k3s. |
| restarts | k3s restarts on the affected nodes. |
| refused | The change is refused. |

## Get completion in your editor

If your editor uses the YAML language server, start the stack file with this line:

\`\`\`yaml
# yaml-language-server: $schema=stack.schema.json
\`\`\`

## Write values

- Numbers and booleans may be quoted: \`"22"\` is 22, and \`yes\` and \`"true"\` are true. You can give a single item in place
  of a list. An empty section counts as not set. Words such as roles are not case-sensitive.
- A path on your machine may start with \`~\`. A relative path is relative to the Pulumi project.
- Put quotes around text that looks like a number, such as \`"0644"\`, \`"1.30"\` and \`"007"\`, and around integers of 2^63 or
  more. YAML would change these values, so they are refused without quotes. Add the quotes before you run
  \`pulumi config set\`, because that command rewrites the whole file with the changed values.
- Set a secret with \`pulumi config set --secret --path k3s:ssh.sudoPassword\`. Put a name that has dots in brackets:
  \`--path 'k3s:nodes["cp1.example.com"].host'\`.

## Misspelled and misplaced keys

An unknown key under \`k3s:\` is an error. A key that Pulumi would ignore is also reported before any machine is changed.
In your own program, which calls \`readStackConfig()\` and may have config keys of its own, most of these are warnings.

| Mistake | In this project | In your own program |
| - | - | - |
| \`version\`, \`nodes\`, \`ssh\` or \`token\` without the prefix, or a \`k3s\` section | Error | Error |
| Any other key without the prefix, such as \`protect\` | Error | Warning |
| A mistyped prefix, such as \`K3s:protect\` | Error | Warning |
| A \`k3s:\` key that is not indented under \`config:\` | Error | Warning |
| A misspelled key without the prefix, such as \`protcet\` | Warning | Not reported |

If the warning is about your program's own key, declare that key with a \`type\` under \`config\` in \`Pulumi.yaml\`.

## Limits

A cluster can have up to ${MAX_NODES} nodes. On Linux, Pulumi cannot pass more than 128 KiB of config to a program, so it
fails with "argument list too long" at roughly a thousand nodes. For a larger cluster, list the nodes in a \`nodesFile\`,
which may be up to ${MAX_FILE_MIB} MiB.

YAML aliases and merge keys may expand a file by up to ${MAX_ALIASED_MIB} MiB. This limit also applies to manifests and
Ansible inventories.
`;

const code = (value: unknown): string => `\`${typeof value === "string" ? value : JSON.stringify(value)}\``;

function meaning({ shape, sameAs }: Option): string {
  const text = shape.description ?? "";
  const choices = formsOf(shape.items ?? shape).flatMap((form) => form.enum ?? []);
  const unnamed = choices.some((choice) => !text.includes(String(choice)));
  return [
    text,
    unnamed && `The choices are ${choices.map(code).join(", ")}.`,
    sameAs && `For its keys, see [${sameAs}](#${sameAs.toLowerCase()}).`,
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
  return [INTRODUCTION, `## General settings\n\n${table(single)}\n`, ...sections].join("\n");
}
