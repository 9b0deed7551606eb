import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { parseManifest, parseRendered } from "../../components/addons/objects/parse";
import { indentContinuations } from "../../config/loose-yaml";

const HEAD = "apiVersion: v1\nkind: Thing\nmetadata: { name: a }\n";

test.each([
  ["a list at its key's depth", 'spec:\n  - args: [\n    "x", # ]\n    y z\n    ]\n', [{ args: ["x", "y z"] }]],
  ["nested maps at the margin", "spec:\n  a: {\nb: [1,\n2]\n}\n  c: 3\n", { a: { b: [1, 2] }, c: 3 }],
  ["quoted text at the margin", `spec:\n  a: "one\ntwo"\n  b: 'it''s\n\nso'\n`, { a: "one two", b: "it's\nso" }],
  ["brackets in block text", 'spec:\n  a: [\n  1]\n  b: |\n    x: [\n    "\n', { a: [1], b: 'x: [\n"\n' }],
  ["Windows line ends", "spec:\r\n  a: [\r\n  1,\r\n  2]\r\n", { a: [1, 2] }],
  ["a repeated key", "spec:\n  a: 1\n  a: 2\n", { a: 2 }],
  ["a comment that touches a quote", 'spec: "a"#b\n', "a"],
])("a manifest may have %s, as for kubectl", (_what, text, spec) => {
  expect(parseManifest(Buffer.from(HEAD + text), "it")[0].spec).toEqual(spec);
  expect(parseRendered(HEAD + text)[0].spec).toEqual(spec);
});

test.each(["spec: [1,\nb: 2\n", 'spec: "a\nb: 2\n', `spec: [1,\n---\n${HEAD}spec: 2]\n`])(
  "%j, which is never closed, is still refused",
  (text) => expect(() => parseManifest(Buffer.from(HEAD + text), "it")).toThrow("it: "),
);

test("valid YAML keeps its value", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab \n\"'[]{}#:-\\") });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, text, fc.array(tie("value"), { maxLength: 4 }), fc.record({ k: tie("value") })),
  }));
  const style = fc.constantFrom({}, { collectionStyle: "flow" }, { defaultStringType: "QUOTE_DOUBLE" });
  fc.assert(
    fc.property(value, style, (spec, options) => {
      const source = stringify({ spec }, { lineWidth: 20, minContentWidth: 5, ...options });
      expect(parse(indentContinuations(source))).toEqual(parse(source));
    }),
    { seed: 1, numRuns: 500 },
  );
});
