import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { loadAddons, objectsOf } from "../../../components/addons/load";
import { parseManifest } from "../../../components/addons/objects/parse";
import { parseCluster } from "../../../config/parse";
import { minimal, server } from "../config/mistakes";

const folder = mkdtempSync(join(tmpdir(), "manifests-"));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name, content) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

const yamlOf = (name, kind = "ConfigMap") => `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n`;
const parse = (text) => parseManifest(Buffer.from(text), "file");
const load = (addons, more = {}) => loadAddons(parseCluster({ ...minimal, addons, ...more }));
const namesIn = (manifests) =>
  load({ manifests })
    .flatMap(objectsOf)
    .map(({ metadata }) => metadata.name);

test("a file gives the same objects however it was saved", () => {
  const clean = `${yamlOf("a")}data:\n  text: |\n    one\n    two\n`;
  const exported = {
    ...parse(clean)[0],
    metadata: { name: "a", uid: "1", resourceVersion: "2", namespace: "" },
    status: {},
  };
  for (const variant of [
    `\uFEFF${clean}`,
    clean.replaceAll("\n", "\r\n"),
    `---\n# nothing\n---\n${clean}---\n`,
    JSON.stringify({ apiVersion: "v1", kind: "List", items: [exported] }, null, "\t"),
  ]) {
    expect(parse(variant)).toEqual(parse(clean));
  }
});

test("values are read as kubectl reads them", () => {
  const [{ spec }] = parse(
    `${yamlOf("a")}base: &b { x: 1 }\nspec: { <<: *b, mode: 0644, a: yes, b: "yes", c: 2024-01-01, d: 12:30, e: ., f: = }`,
  );
  expect(spec).toEqual({ x: 1, mode: 420, a: true, b: "yes", c: "2024-01-01", d: "12:30", e: ".", f: "=" });
});

test("folders and globs find manifests, each once", () => {
  saved("app/a.yaml", yamlOf("a"));
  saved("app/deep/b.yml", yamlOf("b"));
  saved("app/README.md", "Not a manifest");
  const odd = saved("odd [1].yaml", yamlOf("odd"));
  expect(namesIn({ app: [join(folder, "app"), join(folder, "app/*.yaml"), odd] })).toEqual(["a", "b", "odd"]);
});

test("every mistake is reported at once, without quoting a file", () => {
  const huge = saved("huge.yaml", "");
  truncateSync(huge, 33 * 2 ** 20);
  const manifests = {
    absent: join(folder, "absent.yaml"),
    none: join(folder, "nowhere/*.yaml"),
    broken: saved("broken.yaml", `${yamlOf("a")}password: hunter2: x`),
    wide: saved("wide.yaml", Buffer.from(`\uFEFF${yamlOf("a")}`, "utf16le")),
    nameless: saved("nameless.yaml", `${yamlOf("a")}---\napiVersion: v1\nkind: Pod`),
    huge,
    one: saved("one.yaml", yamlOf("twin")),
    two: { files: saved("two.yaml", `${yamlOf("twin")}  namespace: default`), dependsOn: "onee" },
    shop: saved("shop.yaml", yamlOf("shop", "Namespace")),
  };
  const nodes = { cp1: { ...server, staticPods: { probe: manifests.one } } };
  let report = "";
  try {
    load({ manifests, delete: "Namespace/shop", charts: { local: { chart: "./absent" } } }, { nodes });
  } catch (error) {
    report = error.message;
  }
  expect(report.split("\n").slice(1)).toEqual(
    [
      /absent: .*absent.yaml does not exist/,
      /none: .* matches no manifest/,
      /broken.yaml: .* at line 5/,
      /wide.yaml is not UTF-8/,
      /nameless.yaml, document 2 \(Pod\) needs a metadata.name/,
      /huge.yaml is larger than 32 MB/,
      /charts.local: .* does not exist/,
      /two.dependsOn: there is no addon called onee; did you mean "one"/,
      /ConfigMap\/default\/twin is defined here and in one/,
      /Namespace\/shop is still needed/,
      /staticPods.probe: must be exactly one Pod/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(report).not.toContain("hunter2");
});

test("addons may each bring the same namespace, and an external one's files need not exist", () => {
  const files = saved("namespace.yaml", yamlOf("shared", "Namespace"));
  expect(namesIn({ a: files, b: files, c: { files: "moved away", mode: "external" } })).toEqual(["shared", "shared"]);
});

test("what supplies the CNI cannot wait for something that needs it", () => {
  const cni = { files: saved("cni.yaml", yamlOf("cni")), providesCni: true, dependsOn: "metallb" };
  expect(() => load({ manifests: { cni } }, { network: { cni: "none", metallb: true } })).toThrow("that is a cycle");
});
