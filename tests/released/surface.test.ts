import { join } from "node:path";
import { Command } from "commander";
import { beforeAll, describe, expect, test } from "vitest";
import * as library from "../../components";
import { readJson, releases } from "./support/fixtures";
import { surfaceOf } from "./support/surface";

let today;

beforeAll(async () => {
  today = await surfaceOf(join(import.meta.dirname, "../.."), Command, () => import("../../cli/main"));
}, 60_000);

/** A command may come to need less than it did. */
const lacking = (wanted: string[], offered: string[]) =>
  wanted.filter((line) => !offered.includes(line) && !offered.includes(line.replace(/ needs .*/, " needs nothing")));

describe.each(releases)("the surface of $name", ({ folder }) => {
  const released = readJson(folder, "surface.json");
  const { types, required } = released.library;

  test.each(["package", "commands", "config"])("%s: all is still offered", (part) => {
    expect(released[part]).not.toEqual([]);
    expect(lacking(released[part], today[part])).toEqual([]);
  });

  test("the library exports its classes and functions", () => {
    const values = Object.keys(types).filter((path) => /^\w+$/.test(path) && /^(class|function)$/.test(types[path]));
    expect(values).toContain("Cluster");
    expect(lacking(values, Object.keys(library))).toEqual([]);
  });

  test("every argument and output keeps its types", () => {
    const lines = (paths: Record<string, string>) =>
      Object.entries(paths).flatMap(([path, forms]) => forms.split(" | ").map((form) => `${path}: ${form}`));
    expect(lacking(lines(types), lines(today.library.types))).toEqual([]);
  });

  test("no argument has become required, unless it is within a new one", () => {
    const ownerOf = (path: string) => path.replace(/(\.[^.]+|\(\d+\))$/, "");
    expect(lacking(today.library.required, required).filter((path) => ownerOf(path) in types)).toEqual([]);
  });
});
