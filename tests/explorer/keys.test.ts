import { expect, test } from "vitest";
import { listOptions } from "../../scripts/reference/options";
import { EDITED_ELSEWHERE, LEFT_OUT, SETTINGS } from "./edits";

const keys = listOptions().map(({ path }) => path.replaceAll("[]", ""));
const named = [...EDITED_ELSEWHERE, ...Object.values(LEFT_OUT).flat()];

const isWithin = (key, section) => key === section || key.startsWith(`${section}.`);

/** The keys that a value sets. An entry of a map has a name of the user's choice. */
function keysSetBy(key, value) {
  if (Array.isArray(value)) return [key, ...value.flatMap((entry) => keysSetBy(key, entry))];
  if (typeof value !== "object") return [key];
  const isMap = keys.some((each) => each.startsWith(`${key}.NAME.`));
  return [
    key,
    ...Object.entries(value).flatMap(([name, inner]) => keysSetBy(`${key}.${isMap ? "NAME" : name}`, inner)),
  ];
}

test("every key of the stack file is edited, or left out for a stated reason", () => {
  const edited = SETTINGS.flatMap(({ key, value }) => keysSetBy(key, value));
  const isCovered = (key) =>
    [...edited, ...named].some((each) => isWithin(each, key)) || named.some((section) => isWithin(key, section));
  expect(keys.filter((key) => !isCovered(key))).toEqual([]);
});

test("no key is named that the stack file does not have", () => {
  expect(named.filter((key) => !keys.includes(key))).toEqual([]);
});
