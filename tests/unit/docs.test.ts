import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fromStackConfig } from "../../config/stack";
import { isMap } from "../../config/values";
import { minimal, mistakesIn } from "./config/mistakes";

const root = join(__dirname, "../..");
const read = (path) => readFileSync(join(root, path), "utf8");

const examples = globSync("examples/**/Pulumi.*.yaml", { cwd: root }).map((path) => [path, read(path)]);
const excerpts = globSync(["README.md", "{docs,examples}/**/*.md"], { cwd: root }).flatMap((path) =>
  [...read(path).matchAll(/^ *```ya?ml\n((?: *#.*\n)* *config:\n[^]*?)^ *```/gm)].map(({ 1: block, index }) => [
    `${path}:${read(path).slice(0, index).split("\n").length}`,
    block,
  ]),
);

/** What the program gets from Pulumi for a stack file. */
function argsOf(source) {
  const decrypt = (_key, value) => (isMap(value) && "secure" in value ? "decrypted" : value);
  const config = Object.entries(parse(source, decrypt, { merge: true }).config);
  const encode = (value) => (typeof value === "object" && value ? JSON.stringify(value) : String(value ?? ""));
  return fromStackConfig(Object.fromEntries(config.map(([key, value]) => [key, encode(value)])));
}

test.each(examples)("%s is a valid stack file", (_path, source) => {
  expect(mistakesIn(argsOf(source))).toEqual([]);
});

test.for(excerpts)("%s is valid in a stack file", ([, source]) => {
  const args = argsOf(source);
  expect(args).not.toEqual({});
  // An excerpt may or may not bring servers of its own.
  const reports = [{}, minimal.nodes].map((nodes) =>
    mistakesIn({ ...minimal, ...args, nodes: { ...nodes, ...(args.nodes as object) } }),
  );
  expect(reports.find((report) => report.length === 0) ?? reports.flat()).toEqual([]);
});

test("the production example is protected", () => {
  expect(argsOf(read("examples/Pulumi.prod.yaml")).protect).toBe("true");
});

const pages = globSync(["README.md", "docs/*.md"], { cwd: root });
const withoutCode = (path) => read(path).replace(/^ *```[^]*?^ *```/gm, "");
const linksIn = (path) => [...withoutCode(path).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
const anchorsIn = (path) =>
  [...withoutCode(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(pages)("every link in %s leads to a file and a heading", (page) => {
  const broken = linksIn(page).filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(root, target)) || (anchor && !anchorsIn(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README links to every page of the manual", () => {
  const linked = ["README.md", ...linksIn("README.md").map(([, file]) => file)];
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});
