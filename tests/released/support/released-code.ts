// A release's own code, built from the git history.
import { execFile } from "node:child_process";
import { copyFile, mkdir, symlink } from "node:fs/promises";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import type { Lab } from "../../lab/harness";

/** Gives the folder in the cache that holds the commit, compiled and with its packages. */
export async function buildRelease(commit: string) {
  const { stdout } = await promisify(execFile)(join(import.meta.dirname, "../build"), [commit]);
  return stdout.trim();
}

/** A Pulumi project in the lab that runs the built release on the lab's stack. */
export async function releasedProject(lab: Lab, built: string) {
  const project = join(lab.scratch, "released");
  await mkdir(project);
  for (const name of ["Pulumi.yaml", "package.json"]) await copyFile(join(built, name), join(project, name));
  for (const name of ["dist", "node_modules"]) await symlink(join(built, name), join(project, name));
  await symlink(lab.stackFile, join(project, basename(lab.stackFile)));
  return project;
}
