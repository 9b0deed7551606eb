// What users' programs, stack files and scripts can rely on, as one line for each fact.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { libraryOf } from "./library-types";

const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

export function packageOf(root: string) {
  const { name, exports, bin } = readJson(root, "package.json");
  const entries = Object.keys(exports).map((entry) => `import ${join(name, entry)}`);
  return [...entries, ...Object.keys(bin).map((program) => `run ${program}`)];
}

function keysIn(schema, path: string): string[] {
  const own = [
    path,
    ...("default" in schema ? [`${path} is ${JSON.stringify(schema.default)} by default`] : []),
    ...(schema.examples ?? [])
      .filter((choice) => typeof choice === "string")
      .map((choice) => `${path} takes ${choice}`),
  ];
  return [
    ...own,
    ...Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => keysIn(inner, `${path}.${key}`)),
    ...(schema.items ? keysIn(schema.items, `${path}[]`) : []),
    ...(schema.additionalProperties ? keysIn(schema.additionalProperties, `${path}.*`) : []),
  ];
}

/** From the editor's schema, which another test holds equal to the code. */
export function configOf(root: string) {
  const keys = readJson(root, "stack.schema.json").properties.config.properties;
  return Object.entries(keys).flatMap(([key, schema]) => keysIn(schema, key));
}

/** `start` loads the command line's main file, which is kept from running anything. */
export async function commandsOf(Command, start: () => unknown) {
  const parse = vi.spyOn(Command.prototype, "parseAsync").mockResolvedValue(undefined);
  await start();
  await vi.waitUntil(() => parse.mock.calls.length > 0, 50_000);
  const [program] = parse.mock.contexts;
  parse.mockRestore();

  return program.commands.flatMap((command) => {
    const name = command.name();
    const needed = [
      ...command.registeredArguments.filter(({ required }) => required).map(() => "an argument"),
      ...command.options.filter(({ mandatory }) => mandatory).map(({ long }) => long),
    ];
    return [
      `${name} needs ${needed.join(", ") || "nothing"}`,
      ...command.registeredArguments.map((_argument, index) => `${name} takes argument ${index + 1}`),
      ...command.options.flatMap(({ short, long, required }) =>
        [short, long].filter(Boolean).map((flag) => `${name} ${flag}${required ? " VALUE" : ""}`),
      ),
    ];
  });
}

export async function surfaceOf(root: string, Command, start: () => unknown) {
  return {
    package: packageOf(root),
    commands: await commandsOf(Command, start),
    config: configOf(root),
    library: libraryOf(root),
  };
}
