// Exits with 0 when node_modules holds what the lock file names. `npm ls` would take seconds to say the same.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";

function packagesIn(lockFile) {
  const path = join(process.argv[2], lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

const installed = packagesIn("node_modules/.package-lock.json");
const current = Object.entries(packagesIn("package-lock.json")).every(([path, { version, optional }]) =>
  path in installed ? installed[path].version === version : path === "" || optional,
);
process.exit(current ? 0 : 1);
