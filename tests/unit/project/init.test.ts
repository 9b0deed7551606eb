import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { createProject } from "../../../cli/init";
import { fromStackConfig } from "../../../config/stack";
import { mistakesIn } from "../config/mistakes";

const checkout = join(__dirname, "../../..");
const COMMIT = "0123456789abcdef0123456789abcdef01234567";
const URL = "git+https://git.example.com/k3s-pulumi.git";
let scratch: string;
let folder: string;

beforeEach(() => {
  scratch = realpathSync(mkdtempSync(join(tmpdir(), "init-")));
  folder = join(scratch, "cluster");
});
afterEach(() => rmSync(scratch, { recursive: true }));

function write(path: string, content: string | object) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
}

const filesIn = (cwd: string) =>
  Object.fromEntries(globSync("**", { cwd, dot: true }).map((file) => [file, readFileSync(join(cwd, file), "utf8")]));
const written = (file: string) => parse(readFileSync(join(folder, file), "utf8"));
const recordedSource = () => written("package.json").dependencies["k3s-pulumi"];

/** The package as `npx` or `pnpm dlx` leaves it. */
function install(source: string | undefined, place = "node_modules/k3s-pulumi") {
  const root = join(scratch, "cache", place);
  cpSync(join(checkout, "template"), join(root, "template"), { recursive: true });
  if (source) write(join(scratch, "cache/package.json"), { dependencies: { "k3s-pulumi": source } });
  return root;
}

describe("a new project", () => {
  test("has the files of the template folder, fewer than ten, and the package's source", () => {
    createProject(folder, checkout);
    const { "package.json": manifest, ...files } = filesIn(folder);
    const { "package.json": templateManifest, ...template } = filesIn(join(checkout, "template"));
    expect(files).toEqual(template);
    expect(Object.keys(files).length + 1).toBeLessThan(10);
    const expected = JSON.parse(templateManifest);
    expected.dependencies["k3s-pulumi"] = `file:${checkout}`;
    expect(JSON.parse(manifest)).toEqual(expected);
  });

  test("has a stack file that has no k3s: key, and is valid once its example is uncommented", () => {
    const text = readFileSync(join(checkout, "template/Pulumi.dev.yaml"), "utf8");
    // Pulumi drops the comments of a stack file with no key at all.
    expect(Object.keys(parse(text).config)).toEqual(["pulumi:disable-default-providers"]);
    const { config } = parse(text.replace(/^ {2}# /gm, "  "));
    const encode = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    const args = fromStackConfig(Object.fromEntries(Object.entries(config).map(([k, v]) => [k, encode(v)])));
    expect(mistakesIn(args)).toEqual([]);
  });

  test.each([
    ["home lab (2)", "home-lab-2"],
    ["2024", "2024"],
    ["кластер", "cluster"],
    ["pulumi", "cluster"],
  ])("in the folder %s is called %s", (name, expected) => {
    folder = join(scratch, "new", name);
    createProject(folder, checkout);
    expect(written("Pulumi.yaml").name).toBe(expected);
  });

  test("takes --name, and is not begun with a bad one", () => {
    expect(() => createProject(folder, checkout, { name: "my cluster" })).toThrow("--name takes");
    expect(filesIn(scratch)).toEqual({});
    createProject(folder, checkout, { name: "edge" });
    expect(written("Pulumi.yaml").name).toBe("edge");
  });
});

describe("the source", () => {
  test("of a tarball is its absolute path", () => {
    write(join(scratch, "k3s-pulumi-0.1.0.tgz"), "");
    createProject(folder, install("file:../k3s-pulumi-0.1.0.tgz"));
    expect(recordedSource()).toBe(`file:${scratch}/k3s-pulumi-0.1.0.tgz`);
  });

  test("of a tarball inside the project is its relative path", () => {
    write(join(folder, "vendor/k3s-pulumi.tgz"), "");
    createProject(folder, install("file:../cluster/vendor/k3s-pulumi.tgz"));
    expect(recordedSource()).toBe("file:vendor/k3s-pulumi.tgz");
  });

  test.each([
    [
      "node_modules/k3s-pulumi",
      "node_modules/.package-lock.json",
      { packages: { "node_modules/k3s-pulumi": { resolved: `${URL}#${COMMIT}` } } },
    ],
    [
      "node_modules/.pnpm/k3s-pulumi@git/node_modules/k3s-pulumi",
      "node_modules/.pnpm/lock.yaml",
      { importers: { ".": { dependencies: { "k3s-pulumi": { version: `${URL}#${COMMIT}(typescript@6.0.3)` } } } } },
    ],
  ])("of a git install in %s has the installed commit, which pnpm may compile", (place, lockFile, lock) => {
    write(join(scratch, "cache", lockFile), lock);
    createProject(folder, install(`${URL}#main`, place));
    expect(recordedSource()).toBe(`${URL}#${COMMIT}`);
    expect(written("pnpm-workspace.yaml").allowBuilds[`k3s-pulumi@${URL}#${COMMIT}`]).toBe(true);
  });

  test("is asked for when nothing records it, as after a global install", () => {
    const root = install(undefined);
    expect(() => createProject(folder, root)).toThrow("give --source");
    createProject(folder, root, { source: `${URL}#main` });
    expect(recordedSource()).toBe(`${URL}#main`);
    expect(written("pnpm-workspace.yaml").allowBuilds[`k3s-pulumi@${URL}`]).toBe(true);
  });

  test.each(["^0.1.0", "latest", "k3s-pulumi", "npm:k3s-pulumi@1", "missing.tgz"])("is never %s", (source) => {
    expect(() => createProject(folder, install(source))).toThrow("is not on npm");
    expect(() => createProject(folder, checkout, { source })).toThrow("is not on npm");
    expect(filesIn(folder)).toEqual({});
  });
});

describe("in a folder with files", () => {
  test.each(["Pulumi.yaml", "Pulumi.yml", "index.ts", "package.json"])("%s stops it before any change", (file) => {
    write(join(folder, file), "{}");
    expect(() => createProject(folder, checkout)).toThrow(`already has ${file}`);
    expect(filesIn(folder)).toEqual({ [file]: "{}" });
  });

  test("a stack file and a .gitignore are kept, and named", () => {
    const mine = { "Pulumi.dev.yaml": "config: {}\n", ".gitignore": "*.log\n" };
    for (const [file, content] of Object.entries(mine)) write(join(folder, file), content);
    expect(createProject(folder, checkout).kept).toEqual(Object.keys(mine));
    expect(filesIn(folder)).toMatchObject(mine);
  });

  test("the package.json of an install gets what it lacks, and keeps every value", () => {
    const mine = {
      scripts: { check: "true" },
      dependencies: { "k3s-pulumi": "file:../k3s-pulumi.tgz", "@pulumi/pulumi": "3.280.0", typescript: "5.9.3" },
    };
    write(join(folder, "package.json"), `\uFEFF${JSON.stringify(mine)}`);
    createProject(folder, checkout);
    expect(written("package.json")).toMatchObject({ ...mine, type: "module", main: "index.ts" });
    expect(Object.keys(written("package.json").devDependencies)).toEqual(["@types/node"]);
  });

  test("a package.json that would not run index.ts stops it before any change", () => {
    write(join(folder, "package.json"), { type: "commonjs", main: "index.js", dependencies: { "k3s-pulumi": URL } });
    const before = filesIn(folder);
    expect(() => createProject(folder, checkout)).toThrow('needs "type": "module" and "main": "index.ts"');
    expect(filesIn(folder)).toEqual(before);
  });
});
