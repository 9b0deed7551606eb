import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { onTestFinished } from "vitest";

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
