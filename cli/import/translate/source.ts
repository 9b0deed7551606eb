import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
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
  from: Pick<Note, "file" | "name">;
}

export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

/** One host as the translators see it: they read its variables, and leave settings and notes. */
export class Source {
  /** For the whole cluster. */
  readonly shared: Setting[] = [];
  /** With paths that start at the node. */
  readonly own: Setting[] = [];
  readonly notes: Note[] = [];
  /** Why variables of these names are harmless, if nothing reads them. */
  readonly unusedReasons: [RegExp, string][] = [];
  /** The name of its Node, where the inventory decides that. */
  nodeName?: string;
  /** Its groups that say more than its role does, weakest first. */
  groups: string[] = [];

  constructor(
    readonly host: Host,
    readonly role: Role,
    readonly variables: Variables,
    private readonly scope: Scope,
    /** Where a relative path may start. */
    private readonly folders: string[],
  ) {}

  has(name: string): boolean {
    return this.variables.has(name);
  }

  get(name: string): unknown {
    const value = this.has(name) ? this.scope(name) : undefined;
    return value === null || value === "" ? undefined : value;
  }

  text(name: string): string | undefined {
    const value = this.get(name);
    return value === undefined ? undefined : asText(value);
  }

  /** The first of these spellings that is set. The others then have no effect. */
  firstOf(...names: string[]): string {
    const [first = names[0] ?? "", ...overridden] = names.filter((name) => this.get(name) !== undefined);
    for (const name of overridden) this.remark(name, `is overridden by ${first}`);
    return first;
  }

  /** A value that decides what else is translated. One that is unknown is noted, and counts as unset. */
  known(name: string): unknown {
    const why = whyUnknown(this.get(name));
    if (why) this.lose(name, why);
    return why ? undefined : this.get(name);
  }

  isOn(name: string, unset = false): boolean {
    const value = this.known(name) ?? unset;
    const on = bool.safeParse(value).data;
    if (on === undefined) this.lose(name, "is neither true nor false");
    return on ?? unset;
  }

  /** A map, or the text of a YAML document that holds one. */
  map(name: string): Record<string, unknown> {
    let value = this.get(name) ?? {};
    try {
      if (typeof value === "string") value = parseAnsibleYaml(value) ?? {};
      if (isMap(value)) return value;
      this.lose(name, whyUnknown(value) ?? "is not a map");
    } catch (error) {
      this.lose(name, `its ${(error as Error).message}`);
    }
    return {};
  }

  list(name: string): unknown[] {
    return [this.get(name) ?? []].flat();
  }

  /** A file on the user's machine, by a path that also holds in the Pulumi project. */
  localFile(from: string, path: unknown, subfolders = ["."]): unknown {
    if (typeof path !== "string" || /^[/~]/.test(path) || whyUnknown(path)) return path;
    const candidates = this.folders.flatMap((folder) =>
      subfolders.map((subfolder) => resolve(folder, subfolder, path)),
    );
    const found = candidates.find((candidate) => existsSync(candidate));
    if (!found) this.lose(from, "is a relative path that was not found; make it relative to the Pulumi project");
    return found ?? path;
  }

  /** For variables that have no key: each is harmless while it has the playbook's own value. */
  expectUsual(usual: Record<string, unknown>, advice: string): void {
    const plain = (value: unknown): unknown =>
      bool.safeParse(value).data ?? (typeof value === "number" ? String(value) : value);
    for (const name of Object.keys(usual).filter((name) => this.known(name) !== undefined)) {
      if (isDeepStrictEqual(plain(this.get(name)), plain(usual[name]))) this.remark(name, "has its default value");
      else this.lose(name, `has no equivalent; ${advice}`);
    }
  }

  /**
   * Notes a difference between the stack file and the inventory's cluster. `from` is a variable's name, optionally
   * followed by a space and the part of it that is meant.
   */
  lose(from: string, why: string): void {
    this.notes.push({ ...this.origin(from), why });
  }

  /** Notes something that makes no such difference. A role's own defaults are not worth a line. */
  remark(from: string, why: string): void {
    if (!this.variables.get(from)?.ofRole) this.notes.push({ ...this.origin(from), why, harmless: true });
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
    if (why) return this.lose(from, why);
    if (value === undefined || value === null) return;
    settings.push({ path: typeof path === "string" ? path.split(".") : path, value, from: this.origin(from) });
  }

  private origin(name: string): Setting["from"] {
    const file = this.variables.get(name.split(" ")[0] ?? "")?.file ?? this.host.file;
    return { file, name: whyUnknown(name) ? (name.split(" ")[0] ?? "") : name };
  }
}
