import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { loadInventory } from "../../cli/import/ansible/load";
import { convertInventory } from "../../cli/import/convert";
import { readKubeconfig } from "../../components/addons/kubeconfig";
import { parseManifest, parseRendered } from "../../components/addons/objects/parse";
import { parseCluster, withNodesFile } from "../../config/parse";
import { fromStackConfig } from "../../config/stack";
import { ALTERED_NUMBER } from "../../config/unquoted-numbers";
import { parseYaml } from "../../config/yaml-file";
import { parseForeign } from "../../providers/host/adoption/foreign";
import { minimal } from "./config/mistakes";

const folder = mkdtempSync(join(tmpdir(), "k3s-aliases-"));
afterAll(() => rmSync(folder, { recursive: true }));
function saved(content) {
  writeFileSync(join(folder, "file.yaml"), content);
  return join(folder, "file.yaml");
}

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const doubling = (count, seed, double) =>
  [`a0: &a0 ${seed}`, ...times(count, (i) => `a${i + 1}: &a${i + 1} ${double(`*a${i}`)}`)].join("\n");
const indented = (text, spaces) => text.replace(/^/gm, " ".repeat(spaces));
const manifest = (text) => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\ndata:\n${indented(text, 2)}\n`;

/** Each puts a YAML map where its reader takes one, and gives back what was read. */
const READERS = {
  nodesFile: (text) => withNodesFile({ nodesFile: saved(text) }).nodes,
  manifest: (text) => parseManifest(Buffer.from(manifest(text)), "file")[0].data,
  "rendered chart": (text) => parseRendered(manifest(text))[0].data,
  "audit policy": (text) =>
    parseCluster({ ...minimal, audit: { policy: saved(`rules: [{ level: None }]\nx:\n${indented(text, 2)}`) } }).audit
      .policy?.x,
  inventory: (text) =>
    loadInventory(saved(`all:\n  vars:\n    x:\n${indented(text, 6)}`)).inventory.all.inline.get("x")?.value,
};

const TOO_LARGE = /line \d+ has an alias that expands the file by more than the limit of 32 MiB/;
const HARMFUL = [
  ["doubled empty lists", doubling(40, "[]", (a) => `[${a}, ${a}]`), TOO_LARGE],
  ["doubled merges", doubling(40, "{}", (a) => `{ <<: [${a}, ${a}] }`), TOO_LARGE],
  ["a long text repeated", `a: &a ${"x".repeat(20_000)}\nb: [${"*a,".repeat(2000)}]`, TOO_LARGE],
  ["a value that holds itself", "a: &a { b: *a }", /line \d+ has an alias inside the value that it refers to/],
  ["an alias with no anchor", "a: *hunter2", /line \d+ has an alias with no anchor before it; put a value .* quotes$/],
];

describe.each(Object.entries(READERS))("%s", (_name, read) => {
  test.each(HARMFUL)("refuses %s", (_kind, text, message) => {
    expect(() => read(text)).toThrow(message);
  });

  test("reads 120 aliases", () => {
    const text = ["first: &a { zone: east }", ...times(120, (i) => `n${i}: *a`)].join("\n");
    expect(Object.values(read(text) as object)).toEqual(times(121, () => ({ zone: "east" })));
  });
});

describe("stack file", () => {
  test.each(HARMFUL)("refuses %s", (_kind, text, message) => {
    expect(() => fromStackConfig({}, { file: saved(text) })).toThrow(message);
  });

  test("finds an unquoted number behind 120 aliases", () => {
    const file = saved(`mode: &a 0644\nconfig:\n  k3s:prep: [${"*a,".repeat(120)}]`);
    const { prep } = fromStackConfig({ "k3s:prep": JSON.stringify(times(120, () => 420)) }, { file });
    expect(prep).toEqual(times(120, () => ALTERED_NUMBER));
  });
});

test("the config.yaml of a node that is adopted has the same limit", () => {
  const unit = ["/etc/systemd/system/k3s.service", "[Service]\nExecStart=/usr/local/bin/k3s server"] as const;
  const read = (text) => parseForeign("node", new Map([unit, ["/etc/rancher/k3s/config.yaml", text]]));
  expect(() => read(HARMFUL[0][1])).toThrow(TOO_LARGE);
  expect(read(`node-name: &a x\ntls-san: [${"*a,".repeat(120)}]`)?.flags["tls-san"]).toHaveLength(120);
});

test("a kubeconfig has the same limit", () => {
  const kubeconfig = `current-context: a
contexts: [{ name: a, context: { cluster: a } }]
clusters: [{ name: a, cluster: { server: https://k3s.example.com } }]`;
  const read = (more) => readKubeconfig(`${kubeconfig}\n${more}`, undefined, []);
  expect(read(HARMFUL[1][1])).toBeUndefined();
  expect(read(`a: &a x\nb: [${"*a,".repeat(120)}]`)?.kubeconfig).toContain("k3s.example.com");
});

test("the limit is for a whole manifest, however many documents it has", () => {
  const document = manifest(`a: &a ${"x".repeat(20_000)}\nb: [${"*a,".repeat(1000)}]`);
  expect(parseManifest(Buffer.from(document), "file")).toHaveLength(1);
  expect(() => parseManifest(Buffer.from(`${document}---\n${document}`), "file")).toThrow(TOO_LARGE);
});

test("an alias means the latest anchor of its name, and a merge yields to the map's own keys", () => {
  expect(parseYaml("a: &x 1\nb: *x\nc: &x { p: 1, q: 1 }\nd: { <<: *x, q: 2 }")).toEqual({
    a: 1,
    b: 1,
    c: { p: 1, q: 1 },
    d: { p: 1, q: 2 },
  });
});

test("Jinja variables that double each other are reported, not expanded", () => {
  const variables = [`v0: [${"x".repeat(1000)}]`, ...times(40, (i) => `v${i + 1}: "{{ [v${i}, v${i}] }}"`)];
  const vars = indented([...variables, 'token: "{{ v40 }}"'].join("\n"), 4);
  const { notes } = convertInventory(saved(`server:\n  hosts: { a: }\n  vars:\n${vars}`));
  expect(notes).toContainEqual(expect.objectContaining({ name: "token", why: expect.stringContaining("4 MiB") }));
});
