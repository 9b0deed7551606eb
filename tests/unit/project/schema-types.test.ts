// Holds the argument types against the schemas, key by key.
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { schema } from "../../../config/schema";
import { type Library, libraryOf } from "../../released/support/library-types";

/** The schema of each key, map value and list item, by paths such as `ClusterArgs.nodes.*.role`. */
function partsOf(part, path: string): [string, typeof schema][] {
  const { shape, valueType, element, innerType, in: first, out, options = [] } = part.def;
  const children = [
    ...Object.entries(shape ?? {}).map(([key, child]) => [`${path}.${key}`, child]),
    ...(valueType ? [[`${path}.*`, valueType]] : []),
    ...(element ? [[`${path}[]`, element]] : []),
  ] as [string, typeof schema][];
  return [
    ...children,
    ...children.flatMap(([inner, child]) => partsOf(child, inner)),
    ...[innerType, first, out, ...options].filter(Boolean).flatMap((same) => partsOf(same, path)),
  ];
}

// What is passed on unread, or read by a schema that is chosen by the key, has no schema to compare with.
// An audit policy is Kubernetes's own format, whose rules programs have always been able to type as they like.
const parts = partsOf(schema, "ClusterArgs").filter(
  ([path, part]) => String(part.def.type) !== "unknown" && !path.startsWith("ClusterArgs.audit.policy."),
);
let library: Library;

beforeAll(() => {
  library = libraryOf(join(__dirname, "../../.."));
}, 120_000);

const hasForm = (path: string, form: string) => library.types[path]?.split(" | ").includes(form) ?? false;
const disagreeing = (differs: (path: string, part: typeof schema) => boolean) =>
  parts.filter(([path, part]) => differs(path, part)).map(([path]) => `${path}: ${library.types[path]}`);

test("every key of the schemas has a type", () => {
  expect(parts.length).toBeGreaterThan(300);
  expect(disagreeing((path) => /^(undefined|unknown|any)$/.test(String(library.types[path])))).toEqual([]);
});

test("a key is required by its type only if its schema requires it, and the reverse", () => {
  const isKey = (path: string) => /\w$/.test(path);
  const differs = (path, part) => isKey(path) && library.required.includes(path) === part.safeParse(undefined).success;
  expect(disagreeing(differs)).toEqual([]);
});

class AnOutput {
  __pulumiOutput = true;
}

test("an Output is allowed where the schema takes one", () => {
  const differs = (path, part) => hasForm(path, "Output") !== part.safeParse(new AnOutput()).success;
  expect(disagreeing(differs)).toEqual([]);
});

/** YAML's `true` and `5` are also taken for text, which is a repair that a program does not need. */
const takesAsItself = (part, value) => {
  const { success, data } = part.safeParse(value);
  return success && JSON.stringify(data) !== JSON.stringify(part.safeParse(String(value)).data);
};

test.each([
  ["boolean", [true, false]],
  ["number", [0.5, 1, 8, 30, 100, 1500, 64512]],
])("the type says %s where the schema takes one", (form, values) => {
  const differs = (path, part) => {
    const taken = values.filter((value) => part.safeParse(value).success);
    if (hasForm(path, form)) return taken.length === 0;
    return taken.some((value) => takesAsItself(part, value));
  };
  expect(disagreeing(differs)).toEqual([]);
});

test.each([
  ["list", []],
  ["object", {}],
])("the type says %s where the schema takes one", (form, empty) => {
  const isWrongKind = ({ code, path }) => path.length === 0 && code === "invalid_type";
  const differs = (path, part) => {
    const { success, error } = part.safeParse(empty);
    return hasForm(path, form) ? error?.issues.some(isWrongKind) : success;
  };
  expect(disagreeing(differs)).toEqual([]);
});

test("a choice has the words of its schema", () => {
  const wordsOf = (part) =>
    part.def.entries ?? [part.def.innerType, part.def.out].filter(Boolean).map(wordsOf).find(Boolean);
  const differs = (path, part) => Object.keys(wordsOf(part) ?? {}).some((word) => !hasForm(path, `"${word}"`));
  expect(disagreeing(differs)).toEqual([]);
});
