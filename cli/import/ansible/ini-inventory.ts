// Ansible's INI dialect, which INI libraries do not read: a host's line is split as a shell would split it.
import type { Group, Inventory, Note } from "./inventory";
import { define } from "./inventory";
import { parseAnsibleYaml, splitWords } from "./values";

const CONSTANTS = new Map<string, unknown>([
  ["True", true],
  ["False", false],
  ["None", null],
]);

/** Ansible reads a value as a Python literal if it is one, and otherwise as text. */
function literal(text: string): unknown {
  const [, word = "", single, double] = /^(?:(\w+)|'([^'\\]*)'|"([^"\\]*)")\s*(?:#.*)?$/.exec(text) ?? [];
  if (CONSTANTS.has(word)) return CONSTANTS.get(word);
  if (/^(0|[1-9]\d{0,14})$/.test(word)) return Number(word);
  if (!/^(\[|\{\s*['"}]|".*\\)/.test(text)) return single ?? double ?? text;
  try {
    return parseAnsibleYaml(text);
  } catch {
    return text;
  }
}

function assignment(text: string): [string, unknown] {
  const [, name, value = ""] = /^([\w.-]+)\s*=\s*(.*)$/s.exec(text) ?? [];
  if (!name) throw new Error("a variable must be written as name=value");
  return [name, literal(value)];
}

const BEFORE_COMMENT = /^(?:[^#'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*(?=#)/;

export function readIniInventory(inventory: Inventory, source: string, file: string): Note[] {
  const notes: Note[] = [];
  let group: Group = inventory.group("ungrouped");
  let kind = "hosts";

  function readVariable(line: string): void {
    const [name, value] = assignment(line);
    define(group.inline, { [name]: value }, file);
    if (typeof value !== "string" || !/\s[#;]/.test(value) || !line.endsWith(value)) return;
    const why = "ends in a comment, which Ansible reads as part of the value; check the value in the stack file";
    notes.push({ file, name, why });
  }

  function readLine(line: string): void {
    const [, name, suffix = "hosts"] = /^\[([^:\]\s]+)(?::([a-z]{2,}))?\]\s*(?:[#;].*)?$/.exec(line) ?? [];
    if (name) {
      if (!["hosts", "vars", "children"].includes(suffix)) throw new Error(`:${suffix} must be :vars or :children`);
      [group, kind] = [inventory.group(name), suffix];
      return;
    }
    if (/^\[[^:]*$/.test(line)) throw new Error("a section must be written as [name], without spaces");
    if (kind === "vars") return readVariable(line);
    const [first = "", ...rest] = splitWords(BEFORE_COMMENT.exec(line)?.[0] ?? line);
    if (kind === "hosts") return inventory.addHosts(group, first, Object.fromEntries(rest.map(assignment)), file);
    if (rest.length > 0) throw new Error("a line under :children must be one group's name");
    inventory.addChild(group, inventory.group(first));
  }

  for (const [index, line] of source.split("\n").entries()) {
    try {
      if (!/^\s*([#;]|$)/.test(line)) readLine(line.trim());
    } catch (error) {
      throw new Error(`line ${index + 1}: ${(error as Error).message}`, { cause: error });
    }
  }
  return notes;
}
