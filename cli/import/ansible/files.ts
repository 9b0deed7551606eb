// Reads a project's files, and keeps the notes that reading them gives.
import { existsSync, readdirSync, statSync } from "node:fs";
import { extname, join } from "node:path";
import { isMap } from "../../../config/values";
import { readText } from "../../../config/yaml-file";
import type { Ciphertexts } from "./ciphertext";
import { isSopsFile } from "./ciphertext";
import type { Note } from "./inventory";
import { isVaulted, parseAnsibleYaml } from "./values";

export const YAML_EXTENSIONS = [".yml", ".yaml", ".json"];

export const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

/** Like Ansible, it leaves out hidden files and editors' backups. */
export function filesIn(folder: string, skipped: string[] = []): string[] {
  return readdirSync(folder)
    .filter((name) => !/^\.|~$|\.(bak|orig|retry|swp)$/.test(name) && !skipped.includes(name))
    .sort()
    .map((name) => join(folder, name))
    .flatMap((path) => (isFolder(path) ? filesIn(path, skipped) : [path]));
}

export const holdsVariables = (file: string): boolean => ["", ...YAML_EXTENSIONS].includes(extname(file));

/** The files for a name in `group_vars` or `host_vars`. Those of the SOPS plugin come last, and so win. */
export function variableFiles(stem: string): string[] {
  const first = (extensions: string[]): string[] =>
    extensions
      .map((extension) => stem + extension)
      .filter((path) => existsSync(path))
      .slice(0, 1);
  const files = [...first(["", ...YAML_EXTENSIONS]), ...first(YAML_EXTENSIONS.map((extension) => `.sops${extension}`))];
  const isOfSops = (file: string): number => Number(/\.sops\.\w+$/.test(file));
  return files
    .flatMap((path) => (isFolder(path) ? filesIn(path).filter(holdsVariables) : [path]))
    .sort((a, b) => isOfSops(a) - isOfSops(b));
}

export function naming<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Error(`cannot read ${file}: ${(error as Error).message}`, { cause: error });
  }
}

export class Files {
  readonly notes: Note[] = [];
  readonly opened = new Set<string>();
  private readonly decrypted = new Set<string>();

  constructor(private readonly ciphertexts: Ciphertexts) {}

  /** A vault that may not be decrypted is noted, and reads as empty. */
  text(file: string): string {
    this.opened.add(file);
    const source = readText(file);
    if (this.ciphertexts.mayDecrypt && (isVaulted(source) || isSopsFile(source))) {
      this.decrypted.add(file);
      const plain = isVaulted(source) ? this.ciphertexts.decryptVault(source) : this.ciphertexts.decryptSops(file);
      return plain.replaceAll("\r\n", "\n");
    }
    if (!isVaulted(source)) return source;
    this.notes.push({ file, name: "the whole file", why: "is encrypted with Ansible Vault; add --decrypt" });
    return "";
  }

  wasDecrypted(file: string): boolean {
    return this.decrypted.has(file);
  }

  yaml(file: string, source = this.text(file)): unknown {
    const document = parseAnsibleYaml(source, (name) =>
      this.notes.push({ file, name, why: "is set twice, and as in Ansible the last one counts", harmless: true }),
    );
    if (isMap(document) && isSopsFile(source)) delete document.sops;
    if (this.wasDecrypted(file)) this.ciphertexts.remember(document);
    return document;
  }

  variables(file: string): Record<string, unknown> {
    return naming(file, () => {
      const values = this.yaml(file) ?? {};
      if (!isMap(values)) throw new Error("it must be a map of variables");
      return values;
    });
  }
}
