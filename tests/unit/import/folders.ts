import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { beforeEach, expect, onTestFinished, vi } from "vitest";
import { convertInventory } from "../../../cli/import/convert";
import { importInventory } from "../../../cli/import/from-inventory";
import { mistakesIn } from "../config/mistakes";

// Whoever runs the tests may have Ansible settings of their own.
beforeEach(() => {
  vi.stubEnv("HOME", folderWith({ ".ansible.cfg": "" }));
  for (const name of Object.keys(process.env).filter((name) => name.startsWith("ANSIBLE_")))
    vi.stubEnv(name, undefined);
  return () => vi.unstubAllEnvs();
});

export const VERSION = "v1.34.3+k3s1";
export const TWO_HOSTS = "[server]\na\n[agent]\nb\n";

export const fixture = (name: string) => join(__dirname, "fixtures", name);

/** A fixture's files, by their paths inside it. */
export function filesOf(name: string): Record<string, string> {
  const paths = globSync("**", { cwd: fixture(name) });
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(fixture(name), path), "utf8")]));
}

/** A folder with these files, which lasts as long as the test. */
export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), "k3s-import-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** An inventory with these variables for all its hosts. */
export const small = (vars: string, hosts = TWO_HOSTS) =>
  folderWith({ hosts, "group_vars/all.yml": `k3s_version: ${VERSION}\n${vars}\n` });

/** A valid stack's config, with each note's reason by its name. `losses` are the notes that fail the import. */
export function convert(path: string, version?: string, options = {}) {
  const { config, notes, problems } = convertInventory(path, version, options);
  expect([problems, mistakesIn(config)]).toEqual([[], []]);
  const byName = (some) => Object.fromEntries(some.map(({ name, why }) => [name, why]));
  return { config, notes: byName(notes), losses: byName(notes.filter(({ harmless }) => !harmless)) };
}

/** What the command prints, in order, and its exit code. */
export async function run(path: string, options = {}) {
  const printed = { stdout: "", stderr: "", all: "" };
  const print = (stream) => (text) => {
    printed[stream] += `${text}\n`;
    printed.all += `${text}\n`;
    return true;
  };
  const spies = [
    vi.spyOn(process.stdout, "write").mockImplementation(print("stdout")),
    vi.spyOn(console, "error").mockImplementation(print("stderr")),
  ];
  try {
    await importInventory(path, options);
    return { ...printed, exitCode: process.exitCode ?? 0 };
  } finally {
    for (const spy of spies) spy.mockRestore();
    process.exitCode = undefined;
  }
}
