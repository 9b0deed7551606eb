import type { Role } from "../../../config/flags";
import type { Path } from "../../../config/problems";
import { bool, isMap } from "../../../config/values";
import type { Host, Note, Variables } from "../ansible/inventory";
import type { Scope } from "../ansible/jinja";
import { parseAnsibleYaml, whyUnknown } from "../ansible/values";

/** One value of the stack file, and where it came from. */
export interface Setting {
  path: Path;
  value: unknown;
  from: Omit<Note, "why">;
}

/** One host as the translators see it: they read its variables, and leave settings and notes. */
export class Source {
  /** For the whole cluster. */
  readonly shared: Setting[] = [];
  /** With paths that start at the node. */
  readonly own: Setting[] = [];
  readonly notes: Note[] = [];
  /** Why variables of these names have no effect, if nothing reads them. */
  readonly unusedReasons: [RegExp, string][] = [];
  /** The name of its Node, where the inventory decides that. */
  nodeName?: string;

  constructor(
    readonly host: Host,
    readonly role: Role,
    readonly variables: Variables,
    private readonly scope: Scope,
  ) {}

  has(name: string): boolean {
    return this.variables.has(name);
  }

  get(name: string): unknown {
    const value = this.has(name) ? this.scope(name) : undefined;
    return value === null || value === "" ? undefined : value;
  }

  /** A value that decides what else is translated. One that is unknown is noted, and counts as unset. */
  known(name: string): unknown {
    const why = whyUnknown(this.get(name));
    if (why) this.note(name, why);
    return why ? undefined : this.get(name);
  }

  isOn(name: string, unset = false): boolean {
    const value = this.known(name) ?? unset;
    const on = bool.safeParse(value).data;
    if (on === undefined) this.note(name, "is neither true nor false");
    return on ?? unset;
  }

  /** A map, or the text of a YAML document that holds one. */
  map(name: string): Record<string, unknown> {
    let value = this.get(name) ?? {};
    try {
      if (typeof value === "string") value = parseAnsibleYaml(value) ?? {};
      if (isMap(value)) return value;
      this.note(name, whyUnknown(value) ?? "is not a map");
    } catch (error) {
      this.note(name, `its ${(error as Error).message}`);
    }
    return {};
  }

  list(name: string): unknown[] {
    return [this.get(name) ?? []].flat();
  }

  /** `from` is a variable's name, optionally followed by a space and the part of it that is meant. */
  note(from: string, why: string): void {
    this.notes.push({ ...this.origin(from), why });
  }

  set(path: string | Path, from: string, value = this.get(from)): void {
    this.add(this.shared, path, from, value);
  }

  setOwn(path: string | Path, from: string, value = this.get(from)): void {
    this.add(this.own, path, from, value);
  }

  /** The value that has been set at `path`, for the cluster or the node. */
  valueAt(path: string): unknown {
    return [...this.shared, ...this.own].find((setting) => setting.path.join(".") === path)?.value;
  }

  private add(settings: Setting[], path: string | Path, from: string, value: unknown): void {
    const why = whyUnknown([path, value]);
    if (why) return this.note(from, why);
    if (value === undefined || value === null) return;
    settings.push({ path: typeof path === "string" ? path.split(".") : path, value, from: this.origin(from) });
  }

  private origin(name: string): Setting["from"] {
    const file = this.variables.get(name.split(" ")[0] ?? "")?.file ?? this.host.file;
    return { file, name: whyUnknown(name) ? (name.split(" ")[0] ?? "") : name };
  }
}
