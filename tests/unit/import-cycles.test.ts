import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";

/** Every relative import between source files, type-only ones included. */
function imports() {
  return globSync(["index.ts", "{config,components,providers,cli}/**/*.ts"]).flatMap((from) =>
    [...readFileSync(from, "utf8").matchAll(/from "(\.[^"]*)";$/gm)].flatMap(([, specifier]) => {
      const base = join(dirname(from), specifier);
      const to = [`${base}.ts`, `${base}/index.ts`].find((path) => existsSync(path));
      return to ? [[from, to]] : [];
    }),
  );
}

/** The same import between the two parts of the folder that holds both ends. That folder's own files are one part. */
function betweenFolders([from, to]) {
  const [a, b] = [from, to].map((path) => [...dirname(path).split("/"), "."]);
  const depth = a.findIndex((name, index) => name !== b[index]);
  return depth < 0 ? [] : [[a, b].map((names) => names.slice(0, depth + 1).join("/"))];
}

function findCycle(edges) {
  const targets = Map.groupBy(edges, ([from]) => from);
  const cleared = new Set();
  const visit = (path) => {
    const node = path.at(-1);
    if (path.indexOf(node) < path.length - 1) return path.slice(path.indexOf(node));
    if (cleared.has(node)) return undefined;
    for (const [, next] of targets.get(node) ?? []) {
      const cycle = visit([...path, next]);
      if (cycle) return cycle;
    }
    cleared.add(node);
  };
  return [...targets.keys()].map((start) => visit([start])).find(Boolean);
}

const inProviders = imports().filter((ends) => ends.every((path) => path.startsWith("providers/")));

test("no file of providers/ imports itself, however indirectly", () => {
  expect(inProviders.length).toBeGreaterThan(500);
  expect(findCycle(inProviders)).toBeUndefined();
});

test("no folder of providers/ does", () => {
  expect(findCycle(inProviders.flatMap(betweenFolders))).toBeUndefined();
});

test("the search finds a cycle between folders whose files have none", () => {
  const edges = [
    ["top/a/one.ts", "top/b/deep/one.ts"],
    ["top/b/two.ts", "top/a/two.ts"],
  ];
  expect(findCycle(edges)).toBeUndefined();
  expect(findCycle(edges.flatMap(betweenFolders))).toEqual(["top/a", "top/b", "top/a"]);
});
