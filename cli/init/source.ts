// Where this package came from. It is not on npm, so a project has to name that place.
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { parse } from "yaml";

export const PACKAGE = "k3s-pulumi";

export interface Manifest {
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  [key: string]: unknown;
}

export function readManifest(folder: string): Manifest | undefined {
  const file = join(folder, "package.json");
  if (!existsSync(file)) return undefined;
  try {
    return JSON.parse(readFileSync(file, "utf8").trim()) as Manifest;
  } catch (error) {
    throw new Error(`cannot read ${file}: ${(error as Error).message}`, { cause: error });
  }
}

export function sourceIn(manifest: Manifest | undefined): string | undefined {
  return manifest?.dependencies?.[PACKAGE] ?? manifest?.devDependencies?.[PACKAGE];
}

export function isGit(source: string): boolean {
  return /^(git[+:@]|github:|gitlab:|bitbucket:|ssh:)|\.git(#|$)/.test(source);
}

/** A source as it was written in `folder`, with its path made absolute. A version would mean the npm registry. */
export function resolveSource(source: string, folder: string): string {
  if (/^(?!file:|link:|npm:)[a-z+]+:|^git@/.test(source)) return source;
  const path = resolve(folder, source.replace(/^(file|link):/, ""));
  if (existsSync(path)) return `file:${path}`;
  throw new Error(
    `${source} is not a URL, and there is no such tarball or folder. ${PACKAGE} is not on npm: ` +
      "give --source its git URL, or the path of its tarball.",
  );
}

interface LockFile {
  packages?: Record<string, { resolved?: string }>;
  importers?: Record<string, { dependencies?: Record<string, { version: string }> }>;
}

/** A branch may move, so the project gets the commit that is running now. */
function atInstalledCommit(url: string, folder: string): string {
  const [npm, pnpm] = ["node_modules/.package-lock.json", "node_modules/.pnpm/lock.yaml"]
    .map((file) => join(folder, file))
    .map((file) => (existsSync(file) ? (parse(readFileSync(file, "utf8")) as LockFile) : {}));
  const resolved =
    npm?.packages?.[`node_modules/${PACKAGE}`]?.resolved ?? pnpm?.importers?.["."]?.dependencies?.[PACKAGE]?.version;
  const commit = /[#/]([0-9a-f]{40})(\(|$)/.exec(resolved ?? "")?.[1];
  return commit ? `${url.replace(/#.*/, "")}#${commit}` : url;
}

/** npm, pnpm, `npx` and `pnpm dlx` all install below a package.json that names the source. A checkout is its own. */
export function installedFrom(packageRoot: string): string {
  if (basename(dirname(packageRoot)) !== "node_modules") return `file:${packageRoot}`;
  for (let folder = dirname(packageRoot); folder !== dirname(folder); folder = dirname(folder)) {
    const source = sourceIn(readManifest(folder));
    if (source) return isGit(source) ? atInstalledCommit(source, folder) : resolveSource(source, folder);
  }
  throw new Error(`cannot tell where ${PACKAGE} was installed from; give --source its git URL, or its tarball's path`);
}

/** A tarball inside the project is named by its relative path, so that the project can move. */
export function seenFrom(project: string, source: string): string {
  const inside = `file:${project}${sep}`;
  return source.startsWith(inside) ? `file:${relative(project, source.slice("file:".length))}` : source;
}
