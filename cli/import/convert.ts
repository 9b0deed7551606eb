import type { Problem } from "../../config/problems";
import { loadInventory } from "./ansible/load";
import { assemble } from "./assemble";
import type { Note } from "./notes";
import { translate } from "./translate";
import { keepValid, toConfig } from "./validate";

export interface Converted {
  /** The stack's keys without their prefix, secrets included. */
  config: Record<string, unknown>;
  notes: Note[];
  /** What the user has to fix before the stack file is valid. */
  problems: readonly Problem[];
}

/** `version` takes the place of the inventory's. */
export function convertInventory(path: string, version?: string): Converted {
  const loaded = loadInventory(path);
  const translated = translate(loaded.inventory);
  const assembled = assemble(translated.sources);
  const chosen = version ? [{ path: ["version"], value: version, from: { file: "", name: "--k3s-version" } }] : [];
  const valid = keepValid([...assembled.settings, ...chosen]);
  const notes = [loaded, translated, assembled, valid].flatMap((step) => step.notes);
  return { config: toConfig(valid.settings), notes, problems: valid.problems };
}
