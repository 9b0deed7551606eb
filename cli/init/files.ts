// The files of a new project: those of the template folder, with the project's name and the package's source.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { isMap } from "../../config/values";
import { isGit, type Manifest, PACKAGE, readManifest } from "./source";

/** npm leaves these two out of a package, so they are repeated here. A test holds them equal to the template's. */
const UNPACKED = {
  ".gitignore": "/node_modules\n",
  ".npmrc": `# k3s-pulumi is not on npm. Let package.json name a URL, and copy a folder rather than link it.
allow-git=root
allow-remote=root
install-links=true
# npx runs only what is installed, and never a package of the same name from the registry.
yes=false
`,
};

export interface Project {
  name: string;
  source: string;
  /** The package.json that is already there, if the package was installed before `init`. */
  manifest?: Manifest;
}

function withValue(yaml: string, path: string[], value: unknown): string {
  const document = parseDocument(yaml);
  document.setIn(path, value);
  return document.toString({ lineWidth: 0 });
}

/** Adds what is missing, and changes no value. */
function completed(manifest: Manifest, wanted: Manifest): Manifest {
  const conflicts = ["type", "main"].filter((key) => key in manifest && manifest[key] !== wanted[key]);
  if (conflicts.length > 0) {
    const needed = conflicts.map((key) => `"${key}": ${JSON.stringify(wanted[key])}`).join(" and ");
    throw new Error(`the project needs ${needed} in package.json; change that, or choose an empty folder`);
  }
  const listed = { ...manifest.dependencies, ...manifest.devDependencies };
  const result = { ...manifest };
  for (const [key, value] of Object.entries(wanted)) {
    if (isMap(value)) {
      const missing = Object.entries(value).filter(([name]) => !/dependencies$/i.test(key) || !(name in listed));
      result[key] = { ...Object.fromEntries(missing), ...(manifest[key] as object) };
    } else result[key] ??= value;
  }
  return result;
}

export function projectFiles(template: string, { name, source, manifest = {} }: Project): Record<string, string> {
  const read = (file: string): string => readFileSync(join(template, file), "utf8");
  const wanted = readManifest(template) ?? {};
  const complete = completed(manifest, { ...wanted, dependencies: { ...wanted.dependencies, [PACKAGE]: source } });
  const workspace = read("pnpm-workspace.yaml");
  // pnpm knows a git package by its URL, alone or with a whole commit.
  const build = `${PACKAGE}@${source.replace(/#(?![0-9a-f]{40}$).*/, "")}`;
  return {
    "Pulumi.yaml": withValue(read("Pulumi.yaml"), ["name"], name),
    "Pulumi.dev.yaml": read("Pulumi.dev.yaml"),
    "index.ts": read("index.ts"),
    "package.json": `${JSON.stringify(complete, null, 2)}\n`,
    "tsconfig.json": read("tsconfig.json"),
    // From git, the package has to compile itself.
    "pnpm-workspace.yaml": isGit(source) ? withValue(workspace, ["allowBuilds", build], true) : workspace,
    ...UNPACKED,
  };
}
