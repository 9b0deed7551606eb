// The zod schema as a tree of options, from which the manual's page and the editor's schema are made.
import * as z from "zod";
import { schema } from "../../config/schema";
import type { Change } from "../../config/values";

export interface Shape {
  description?: string;
  change?: Change;
  default?: unknown;
  type?: string;
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, Shape>;
  additionalProperties?: Shape | boolean;
  items?: Shape;
  anyOf?: Shape[];
}

export const stackShape = z.toJSONSchema(schema, {
  io: "input",
  unrepresentable: "any",
  // zod drops the default of anything that it transforms, which is nearly every option.
  override: ({ zodSchema, jsonSchema }) => {
    const { def } = zodSchema._zod;
    if (def.type === "default" || def.type === "prefault") jsonSchema.default = def.defaultValue;
    if (def.type === "optional") jsonSchema.default ??= z.globalRegistry.get(zodSchema)?.default;
  },
}) as Shape;

export const formsOf = (shape: Shape): Shape[] => shape.anyOf?.flatMap(formsOf) ?? [shape];

/** Whether the keys are ours, unlike those of a Kubernetes object. */
export const isSection = (shape: Shape): boolean => Boolean(shape.properties) && shape.additionalProperties === false;

export const entryOf = ({ additionalProperties: entry }: Shape): Shape | undefined =>
  typeof entry === "object" ? entry : undefined;

/** The default, unless it is an empty list or map. */
export function defaultOf(shape: Shape): unknown {
  const isEmpty = typeof shape.default === "object" && Object.keys(shape.default ?? {}).length === 0;
  return isEmpty ? undefined : shape.default;
}

export interface Option {
  path: string;
  shape: Shape;
  required: boolean;
  /** The path under which its keys have already been listed. */
  sameAs?: string;
}

/** The sections that a value can be or hold, each with what leads to it. */
function sectionsIn(shape: Shape, path: string): [Shape, string][] {
  return formsOf(shape).flatMap((form): [Shape, string][] => {
    const entry = entryOf(form);
    if (form.properties) return isSection(form) ? [[form, path]] : [];
    return form.items ? sectionsIn(form.items, `${path}[]`) : entry ? sectionsIn(entry, `${path}.NAME`) : [];
  });
}

export function listOptions(): Option[] {
  // A node takes several of the cluster's sections, which are listed once.
  const homes = new Map(
    Object.entries(stackShape.properties ?? {})
      .filter(([, shape]) => isSection(shape))
      .map(([key, shape]) => [JSON.stringify(shape.properties), key]),
  );
  const optionsIn = (section: Shape, parent: string): Option[] =>
    Object.entries(section.properties ?? {}).flatMap(([key, shape]) => {
      const path = parent ? `${parent}.${key}` : key;
      const required = (section.required?.includes(key) ?? false) && shape.default === undefined;
      const sameAs = parent ? homes.get(JSON.stringify(shape.properties)) : undefined;
      const inner = sameAs ? [] : sectionsIn(shape, path).flatMap((found) => optionsIn(...found));
      return [{ path, shape, required, sameAs }, ...inner];
    });
  return optionsIn(stackShape, "");
}
