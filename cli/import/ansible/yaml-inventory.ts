import { isMap } from "../../../config/values";
import type { Group, Inventory } from "./inventory";
import { define } from "./inventory";

function mapAt(where: string, value: unknown): Record<string, unknown> {
  if (isMap(value)) return value;
  if (value === null || value === undefined) return {};
  if (typeof value === "string" && value.includes(":\u00a0"))
    throw new Error(`${where} has a non-breaking space after a colon; use an ordinary space`);
  throw new Error(`${where} must be a map, with a colon after each name`);
}

export function readYamlInventory(inventory: Inventory, document: unknown, file: string): void {
  function readGroup(name: string, body: unknown): Group {
    const group = inventory.group(name);
    const { hosts, vars, children, ...others } = mapAt(`the group ${name}`, body);
    const [stray] = Object.keys(others);
    if (stray) throw new Error(`the group ${name} has ${stray}, but a group takes only hosts, vars and children`);
    // Ansible takes a single name in place of a map of one.
    const named = (key: string, value: unknown): [string, unknown][] =>
      typeof value === "string" ? [[value, null]] : Object.entries(mapAt(`${name}.${key}`, value));
    define(group.inline, mapAt(`${name}.vars`, vars), file);
    for (const [pattern, values] of named("hosts", hosts)) {
      inventory.addHosts(group, pattern, mapAt(`the host ${pattern}`, values), file);
    }
    for (const child of named("children", children)) inventory.addChild(group, readGroup(...child));
    return group;
  }

  const groups = mapAt("an inventory", document);
  if (typeof groups.plugin === "string")
    throw new Error("it is a dynamic inventory; save it first with `ansible-inventory --list --yaml`");
  for (const group of Object.entries(groups)) readGroup(...group);
}
