import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { LATER_KEYS, fromStackConfig } from "../../../config/stack";
import editorSchema from "../../../stack.schema.json";
import { minimal, mistakesIn } from "./mistakes";

const folder = mkdtempSync(join(tmpdir(), "k3s-keys-"));
afterAll(() => rmSync(folder, { recursive: true }));
function saved(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const KEYS = Object.keys(editorSchema.properties.config.properties).map((key) => key.slice("k3s:".length));
const RESERVED = ["version", "nodes", "ssh", "token"];
const valid = { "k3s:version": minimal.version, "k3s:nodes": JSON.stringify(minimal.nodes) };

function report(config, source) {
  const warnings: string[] = [];
  const args = fromStackConfig(config, { project: "mine", warn: (message) => warnings.push(message), ...source });
  return { errors: mistakesIn(args), warnings };
}
const withKey = (key, source) => report({ ...valid, [key]: "true" }, source);
const nothing = { errors: [], warnings: [] };
const error = (text) => ({ ...nothing, errors: [expect.stringContaining(text)] });
const warning = (text) => ({ ...nothing, warnings: [expect.stringContaining(text)] });

describe("in this project's own program", () => {
  const strict = { strict: true };

  test("a project key that is older than our key of that name is only warned of", () => {
    expect(withKey("mine:groups", strict)).toEqual(warning("write k3s:groups"));
  });

  test.each(KEYS.filter((key) => !LATER_KEYS.has(key)))("%s without the prefix is an error", (key) => {
    const message = `mine:${key}: has no effect without the k3s: prefix; write k3s:${key}`;
    expect(withKey(`mine:${key}`, strict)).toEqual(error(message));
  });

  test.each([
    ["mine:Protect", "write k3s:protect"],
    ["mine:api_endpoint", "write k3s:apiEndpoint"],
    ["mine:ssh.user", "write k3s:ssh"],
    ["mine:k3s.protect", "write k3s:protect"],
    ["mine:k3s_version", "write k3s:version"],
    ["mine:k3s", "is not a section"],
    ["K3s:protect", "write k3s:protect"],
    ["k8s:protect", "write k3s:protect"],
    ["k3:protect", "write k3s:protect"],
    ["k3s-pulumi:protect", "write k3s:protect"],
  ])("%s is an error", (key, advice) => {
    expect(withKey(key, strict)).toEqual(error(advice));
  });

  test("a key that only resembles one of ours is a warning", () => {
    expect(withKey("mine:protcet", strict)).toEqual(warning("write k3s:protect"));
  });

  test.each(["mine:colour", "aws:token", "kubernetes:proxy", "proxmoxve:ssh", "pulumi:tags"])(
    "%s is allowed",
    (key) => {
      expect(withKey(key, strict)).toEqual(nothing);
    },
  );

  test("a key that is not indented under config: is reported", () => {
    const beside = (line) => report(valid, { ...strict, file: saved("stack.yaml", `config: {}\n${line}\n`) });
    expect(beside("k3s:protect: true")).toEqual(error("k3s:protect: has no effect outside the config: section"));
    expect(beside("protect: true")).toEqual(warning("write k3s:protect"));
    expect(beside("encryptionsalt: v1\nsecretsprovider: passphrase\nenvironment: [a]")).toEqual(nothing);
  });

  test("a project that is itself named k3s needs no prefix", () => {
    expect(withKey("k3s:protect", { ...strict, project: "k3s" })).toEqual(nothing);
  });
});

describe("in a program that may have keys of its own", () => {
  test.each(KEYS)("%s without the prefix is reported", (key) => {
    const reported = RESERVED.includes(key) ? error : warning;
    expect(withKey(`mine:${key}`, {})).toEqual(reported(`write k3s:${key}`));
  });

  test("a required key without the prefix is not also reported as missing", () => {
    const config = { "k3s:nodes": valid["k3s:nodes"], "mine:version": "1.34.3", "mine:colour": "red" };
    expect(report(config, {})).toEqual(error("mine:version: has no effect without the k3s: prefix; write k3s:version"));
  });

  test("a key that Pulumi.yaml declares with a type is the program's own", () => {
    const projectFile = saved("Pulumi.yaml", "config:\n  network: { type: string }\n  protect: true\n");
    expect(withKey("mine:network", { projectFile })).toEqual(nothing);
    expect(withKey("mine:protect", { projectFile })).toEqual(warning("declare it with a type"));
  });

  test("a mistyped prefix or a missing indent is a warning, and a similar name is allowed", () => {
    expect(withKey("K3s:protect", {})).toEqual(warning("write k3s:protect"));
    expect(report(valid, { file: saved("stack.yaml", "k3s:protect: true\n") })).toEqual(warning("indent it"));
    expect(withKey("mine:project", {})).toEqual(nothing);
  });
});

test.each(KEYS)("%s misspelt under the prefix is an error that names it", (key) => {
  for (const typo of [key.toUpperCase(), key + key.at(-1)]) {
    expect(withKey(`k3s:${typo}`, {})).toEqual(error(`did you mean "${key}"?`));
  }
});

test("the arguments of Cluster take no prefix", () => {
  expect(mistakesIn({ ...minimal, "k3s:protect": true })).toEqual([expect.stringContaining("takes no k3s: prefix")]);
});
