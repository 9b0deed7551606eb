// What is kept on the user's machine between runs. All of it can be deleted.
import { existsSync, mkdirSync, statSync } from "node:fs";
import { enableCompileCache } from "node:module";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

export function cacheFolder(name: string): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "k3s-pulumi", name);
}

function isOwn(path: string, forbiddenMode: number): boolean {
  const { uid, mode } = statSync(path);
  return uid === process.getuid?.() && (mode & forbiddenMode) === 0;
}

const nearestExisting = (path: string): string => (existsSync(path) ? path : nearestExisting(dirname(path)));

/**
 * Has V8 keep what it compiles from now on. Whoever can write there can run code as this user, so the folder must be
 * private and its parent the user's own, which under `sudo -E` it is not.
 */
export function keepCompiledCode(): void {
  const folder = cacheFolder("compiled-code");
  try {
    // Folders that root made in a user's home would lock that user out of the cache.
    if (!isOwn(nearestExisting(folder), 0)) return;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (isOwn(folder, 0o077) && isOwn(dirname(folder), 0o002)) enableCompileCache(folder);
  } catch {
    // Without a home to write to, each start only takes longer.
  }
}
