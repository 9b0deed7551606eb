import { parseCluster } from "../../config/parse";
import type { Path, Problem } from "../../config/problems";
import { ConfigError, formatPath, startsWith } from "../../config/problems";
import type { Note } from "./ansible/inventory";
import type { LoadOptions } from "./ansible/load";
import { loadInventory } from "./ansible/load";
import { assemble } from "./assemble";
import { translate } from "./translate";
import type { GroupOptions } from "./translate/roles";
import type { Setting } from "./translate/source";

type Tree = Record<string | number, unknown>;

function toConfig(settings: Setting[]): Tree {
  const root = Object.create(null) as Tree;
  for (const { path, value } of settings) {
    const parent = path.slice(0, -1).reduce((tree, key) => (tree[key] ??= Object.create(null)) as Tree, root);
    parent[path.at(-1) ?? ""] = value;
  }
  return JSON.parse(JSON.stringify(root)) as Tree;
}

function problemsOf(settings: Setting[]): readonly Problem[] {
  try {
    parseCluster(toConfig(settings));
    return [];
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    throw error;
  }
}

/** Leaving one of these out would describe another cluster, so the user has to fix it. */
function isEssential([key, name, field]: Path): boolean {
  if (key === "nodes") return field === undefined || field === "host" || field === "role";
  if (key === "network") return name === "podCidr" || name === "serviceCidr" || name === "cni";
  return key === "version" || key === "datastore" || key === "dataDir";
}

/** Leaves out, with a note, each setting that the product refuses. `problems` are those that remain. */
function keepValid(all: Setting[]): { settings: Setting[]; notes: Note[]; problems: readonly Problem[] } {
  const notes: Note[] = [];
  for (let settings = all; ;) {
    const problems = problemsOf(settings);
    const inOptionalKeys = problems.filter(({ path }) => !isEssential(path));
    const kept = settings.filter(({ path, from }) => {
      const problem = inOptionalKeys.find((other) => startsWith(other.path, path) || startsWith(path, other.path));
      if (!problem) return true;
      const why = `is not imported, because ${formatPath(problem.path)} ${problem.message}`;
      const isRelease = path[0] === "network" && problem.path.at(-1) === "version";
      notes.push(
        isRelease ? { ...from, why: `${why}. The default release is used`, harmless: true } : { ...from, why },
      );
      return false;
    });
    if (kept.length === settings.length) return { settings, notes, problems };
    // A group stays when its last setting goes, because nodes list it.
    const emptied = settings.filter(
      ({ path }) => path[0] === "groups" && !kept.some((other) => startsWith(other.path, path.slice(0, 2))),
    );
    const groups = emptied
      .filter(({ path }) => path.length > 2)
      .map(({ path, from }) => ({ path: path.slice(0, 2), value: {}, from }));
    settings = [...kept, ...groups];
  }
}

export interface Converted {
  /** The stack's keys without their prefix, secrets included. */
  config: Record<string, unknown>;
  notes: Note[];
  /** What the user has to fix before the stack file is valid. */
  problems: readonly Problem[];
  /** Whether a value came from ciphertext, and so must not be written in clear. */
  wasEncrypted: (text: string) => boolean;
}

const VERSION_VARIABLES = ["k3s_version", "k3s_release_version"];

/** `version` takes the place of the inventory's. */
export function convertInventory(path: string, version?: string, options: LoadOptions & GroupOptions = {}): Converted {
  const loaded = loadInventory(path, options);
  const translated = translate(loaded, options);
  const assembled = assemble(translated.sources);
  const chosen = version ? [{ path: ["version"], value: version, from: { file: "", name: "--k3s-version" } }] : [];
  const valid = keepValid([...assembled.settings, ...chosen]);
  const notes = [loaded, translated, assembled, valid]
    .flatMap((step) => step.notes)
    .filter(({ name }) => !(version && VERSION_VARIABLES.includes(name)));
  const wasEncrypted = (text: string): boolean => loaded.ciphertexts.reveals(text);
  return { config: toConfig(valid.settings), notes, problems: valid.problems, wasEncrypted };
}
