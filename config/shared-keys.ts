// Pulumi.yaml may give a key to every stack. A stack that sets the same key replaces all of it, and merges nothing.
import type { Path } from "./problems";
import { formatPath } from "./problems";
import { isMap } from "./values";

function missingFrom(own: unknown, shared: unknown, path: Path): Path[] {
  if (!isMap(own) || !isMap(shared)) return [];
  return Object.entries(shared).flatMap(([key, value]) =>
    Object.hasOwn(own, key) ? missingFrom(own[key], value, [...path, key]) : [[...path, key]],
  );
}

/** Says which parts of the project's `declaration` of the key `name` a stack loses by its `own` value. */
export function lostSharedParts(name: string, own: unknown, declaration: unknown): string | undefined {
  const lost = missingFrom(own, isMap(declaration) && declaration.value, [name]).map((path) => formatPath(path));
  if (lost.length === 0) return undefined;
  return (
    `${formatPath([name])} in the stack file replaces the whole of that key in Pulumi.yaml, so this stack does not get ` +
    `${lost.join(", ")}. Pulumi does not merge the two; repeat in the stack file what this stack needs.`
  );
}
