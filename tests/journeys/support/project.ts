// A project from `k3s-pulumi init`, for journeys that are not about installing it.
import { mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { checkout } from "../../lab/harness/process";

/** In place of `npm install`, which takes a minute and needs a registry: links the checkout and its SDKs. */
export async function linkPackages(project: string) {
  const modules = join(project, "node_modules");
  await mkdir(modules);
  await symlink(checkout, join(modules, "k3s-pulumi"));
  await symlink(join(checkout, "node_modules/@pulumi"), join(modules, "@pulumi"));
}
