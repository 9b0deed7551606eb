// The recorded releases. See docs/compatibility.md.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { globSync } from "tinyglobby";

const fixtures = join(import.meta.dirname, "../fixtures");

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

function stackIn(folder: string, name: string) {
  const { resources } = readJson(folder, "state.json").deployment;
  return { name, folder, resources, config: readJson(folder, "config.json") };
}

export type Stack = ReturnType<typeof stackIn>;

export const releases = readdirSync(fixtures).map((name) => {
  const folder = join(fixtures, name);
  const each = <T>(part: string, read: (path: string, name: string) => T) =>
    globSync("*", { cwd: join(folder, part), onlyFiles: false, expandDirectories: false })
      .sort()
      .map((path) => read(join(folder, part, path), basename(path)));
  return {
    name,
    folder,
    ...readJson(folder, "release.json"),
    stacks: each("stacks", stackIn),
    ledgers: each("ledgers", (path, name) => ({ name, text: readFileSync(path, "utf8") })),
  };
});

/** The name under which `k3s-pulumi/provider` has a resource's provider, if the resource is one of ours. */
export const ourTypeOf = ({ type }: { type: string }) => /^pulumi-nodejs:dynamic\/k3s:(\w+)$/.exec(type)?.[1];
