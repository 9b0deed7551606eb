// A JSON Schema that completes and explains keys, and marks unknown ones. It leaves values to the program, which takes
// more spellings than a schema could list.
import { FLAG_TYPES, flagsOfOtherRole, OWNED_FLAGS, type Role } from "../../config/flags";
import { defaultOf, entryOf, formsOf, isSection, type Shape, stackShape } from "./options";

const ON_CHANGE = { free: "", restarts: " Changing it restarts k3s.", refused: " Changing it is refused." };

const mapValues = (map: Record<string, Shape>, to: (shape: Shape, key: string) => object): Record<string, object> =>
  Object.fromEntries(Object.entries(map).map(([key, shape]) => [key, to(shape, key)]));

function flagNames(role: Role): Record<string, object> {
  const isOffered = (name: string): boolean =>
    !(name in OWNED_FLAGS) && flagsOfOtherRole({ [name]: true }, role, []).length === 0;
  return Object.fromEntries(
    Object.keys(FLAG_TYPES)
      .filter(isOffered)
      .map((name) => [name, {}]),
  );
}

function structureOf(form: Shape): object {
  if (form.properties)
    return isSection(form) ? { properties: mapValues(form.properties, lenient), additionalProperties: false } : {};
  const [entry, choices] = [entryOf(form), form.type === "boolean" ? [true, false] : form.enum];
  return {
    ...(form.items && { items: lenient(form.items) }),
    ...(entry && { additionalProperties: lenient(entry) }),
    ...(choices && { examples: choices }),
  };
}

function lenient(shape: Shape): object {
  return {
    description: shape.description && shape.description + ON_CHANGE[shape.change ?? "free"],
    default: defaultOf(shape),
    ...Object.assign({}, ...formsOf(shape).map(structureOf)),
  };
}

export function editorSchema(): object {
  const flags: Record<string, object> = { serverConfig: flagNames("server"), agentConfig: flagNames("agent") };
  const keys = mapValues(stackShape.properties ?? {}, (shape, key) => ({
    ...lenient(shape),
    ...(flags[key] && { properties: flags[key] }),
  }));
  const properties = Object.fromEntries(Object.entries(keys).map(([key, shape]) => [`k3s:${key}`, shape]));
  // Other namespaces are other people's.
  const config = { properties, patternProperties: { "^(?!k3s:)": {} }, additionalProperties: false };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "A k3s-pulumi stack file",
    properties: { config },
  };
}
