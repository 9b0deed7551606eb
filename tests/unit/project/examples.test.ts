// Compiles the manual's examples as a user's project would: against the built package, under `strict`.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import ts from "typescript";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { isMap } from "../../../config/values";

const root = join(__dirname, "../../..");
const read = (path: string) => readFileSync(join(root, path), "utf8");

function blocksIn(pages: string[], pattern: RegExp) {
  return globSync(pages, { cwd: root }).flatMap((page) =>
    [...read(page).matchAll(pattern)].map(({ 1: block, index }) => [
      `${page}:${read(page).slice(0, index).split("\n").length}`,
      block,
    ]),
  );
}

/** A stack file, or a part of one, as the same arguments in a program. */
function asProgram(stackFile: string) {
  const decrypt = (_key, value) => (isMap(value) && "secure" in value ? "decrypted" : value);
  const config = Object.entries(parse(stackFile, decrypt, { merge: true }).config);
  const args = config.filter(([key]) => key.startsWith("k3s:")).map(([key, value]) => [key.slice(4), value]);
  const text = JSON.stringify({ version: "v1.34.3+k3s1", ...Object.fromEntries(args) });
  return `import { Cluster } from "k3s-pulumi";\nnew Cluster("k3s", ${text});`;
}

/** What the manual's programs take from the rest of a user's. */
const GIVEN = `import type { Output } from "@pulumi/pulumi";
declare global {
  const key: { privateKeyOpenssh: Output<string> };
  const vm: { ipv4Address: Output<string> };
}`;

const stackFiles = [
  ...globSync("examples/**/Pulumi.*.yaml", { cwd: root }).map((path) => [path, read(path)]),
  ...blocksIn(["README.md", "docs/*.md"], /^ *```ya?ml\n((?: *#.*\n)* *config:\n[^]*?)^ *```/gm),
];
const programs = blocksIn(["README.md", "docs/*.md"], /^```ts\n([^]*?)^```/gm).filter(([, code]) =>
  code.includes('from "k3s-pulumi"'),
);
const sources = [
  ...stackFiles.map(([place, text]) => [place, asProgram(text)]),
  ...programs,
  ["template/index.ts", read("template/index.ts")],
  ["arguments.ts", read("tests/unit/project/fixtures/arguments.ts")],
  ["given", GIVEN],
];

let project: string;
const pathOf = (place: string) => join(project, `${place.replace(/\W/g, "-")}.ts`);

beforeAll(() => {
  project = mkdtempSync(join(tmpdir(), "types-"));
  mkdirSync(join(project, "node_modules"));
  symlinkSync(root, join(project, "node_modules/k3s-pulumi"));
  for (const scope of ["@pulumi", "@types"])
    symlinkSync(join(root, "node_modules", scope), join(project, "node_modules", scope));
  for (const [place, code] of sources) writeFileSync(pathOf(place), code);
});
afterAll(() => rmSync(project, { recursive: true }));

/** The SDKs' declarations take seconds to parse, and are the same for every setting. */
const parsed = new Map<string, ts.SourceFile>();

function errorsWith(settings: object, manifest: object) {
  writeFileSync(join(project, "package.json"), JSON.stringify(manifest));
  const common = { strict: true, target: "es2020", skipLibCheck: true, types: ["node"], ignoreDeprecations: "6.0" };
  const { options } = ts.convertCompilerOptionsFromJson({ ...common, ...settings }, project);
  const host = ts.createCompilerHost(options);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
  host.getCurrentDirectory = () => project;
  const { getSourceFile } = host;
  host.getSourceFile = (path, ...rest) => {
    if (path.startsWith(project) || !parsed.has(path)) parsed.set(path, getSourceFile(path, ...rest));
    return parsed.get(path);
  };
  const program = ts.createProgram(
    sources.map(([place]) => pathOf(place)),
    options,
    host,
  );
  return sources.flatMap(([place]) => {
    const file = program.getSourceFile(pathOf(place));
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ messageText, start }) =>
        `${place} +${file.getLineAndCharacterOfPosition(start).line + 1}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`,
    );
  });
}

test("the manual has examples of both kinds", () => {
  expect(stackFiles.length).toBeGreaterThan(20);
  expect(programs.length).toBeGreaterThan(2);
});

test.each([
  ["node", "commonjs", "commonjs"],
  ["nodenext", "nodenext", "commonjs"],
  ["nodenext", "nodenext", "module"],
  ["bundler", "preserve", "module"],
])(
  "they compile with moduleResolution %s and module %s, in a %s package",
  (moduleResolution, module, type) => expect(errorsWith({ moduleResolution, module }, { type })).toEqual([]),
  120_000,
);
