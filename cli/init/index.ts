import { Command } from "commander";
import { lstatSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { quote } from "shlex";
import { projectFiles } from "./files";
import { installedFrom, PACKAGE, readManifest, resolveSource, seenFrom, sourceIn } from "./source";

/** A folder with one of these holds another program. Any other file that is already there is only kept. */
const PROGRAM_FILES = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json", "index.ts", "package.json"];

export interface InitOptions {
  name?: string;
  source?: string;
}

/** Pulumi files unprefixed config under the project's name, so that must not be a namespace in use. */
function isProjectName(name: string): boolean {
  return /^[\w.-]{1,100}$/.test(name) && !["pulumi", "kubernetes", "k3s"].includes(name);
}

function projectName(folder: string, chosen: string | undefined): string {
  if (chosen !== undefined && !isProjectName(chosen))
    throw new Error("--name takes up to 100 letters, digits, dots, - and _, and not pulumi, kubernetes or k3s");
  const derived = basename(folder)
    .replace(/[^\w.-]+/g, "-")
    .replace(/^-+|-+$/g, "");
  return chosen ?? (isProjectName(derived) ? derived : "cluster");
}

/** Writes nothing unless the whole project can be made. */
export function createProject(
  folder: string,
  packageRoot: string,
  options: InitOptions = {},
): { written: string[]; kept: string[] } {
  const exists = (file: string): boolean => lstatSync(join(folder, file), { throwIfNoEntry: false }) !== undefined;
  const manifest = readManifest(folder);
  const installed = sourceIn(manifest);
  const isOurs = (file: string): boolean => file === "package.json" && installed !== undefined;
  const taken = PROGRAM_FILES.filter((file) => exists(file) && !isOurs(file));
  if (taken.length > 0)
    throw new Error(`${folder} already has ${taken.join(", ")}. init overwrites nothing; choose another folder.`);
  if (installed && options.source)
    throw new Error(`package.json already says where ${PACKAGE} comes from; leave out --source`);

  const source = installed ?? (options.source ? resolveSource(options.source, ".") : installedFrom(packageRoot));
  const project = { name: projectName(folder, options.name), source: seenFrom(folder, source), manifest };
  const files = projectFiles(join(packageRoot, "template"), project);
  const kept = Object.keys(files).filter((file) => exists(file) && !isOurs(file));
  const fresh = Object.entries(files).filter(([file]) => !kept.includes(file));
  mkdirSync(folder, { recursive: true });
  for (const [file, content] of fresh) writeFileSync(join(folder, file), content, { flag: isOurs(file) ? "w" : "wx" });
  return { written: fresh.map(([file]) => file), kept };
}

function nextSteps(folder: string): string {
  const usesPnpm = process.env.npm_config_user_agent?.startsWith("pnpm/");
  const path = relative(".", folder);
  return [
    "Next:",
    ...(path ? [`  cd ${quote(path)}`] : []),
    `  ${usesPnpm ? "pnpm" : "npm"} install`,
    "Then, for new machines, list them in Pulumi.dev.yaml and run:",
    "  pulumi stack init dev",
    "  pulumi up",
    "Or, for a cluster that already runs:",
    `  ${usesPnpm ? "pnpm exec" : "npx --no-install"} ${PACKAGE} import --from USER@SERVER --stack dev`,
    "  pulumi up",
  ].join("\n");
}

function init(directory: string, options: InitOptions): void {
  const folder = resolve(directory);
  if (lstatSync(folder, { throwIfNoEntry: false })?.isFile()) throw new Error(`${directory} is a file, not a folder`);
  const packageRoot = realpathSync(dirname(require.resolve("k3s-pulumi/package.json")));
  const { written, kept } = createProject(folder, packageRoot, options);
  console.log(`Wrote ${written.join(", ")} in ${folder}.`);
  if (kept.length > 0) console.log(`Kept your ${kept.join(", ")}. Compare with ${join(packageRoot, "template")}.`);
  if (!process.features.typescript)
    console.error("This Node cannot run TypeScript, which the project needs. Install one from nodejs.org.");
  console.log(`\n${nextSteps(folder)}`);
}

export const initCommand = new Command("init")
  .description("write a small Pulumi project that depends on this package")
  .argument("[dir]", "the project's folder", ".")
  .option("--name <name>", "the project's name; by default, the folder's")
  .option("--source <url or path>", "where the project installs this package from; by default, where this copy is from")
  .action(init);
