// Pulumi cannot hand more than 128 KiB of config to a program, so a large fleet is listed in a file of its own.
import { localPath } from "./local-path";
import { ConfigError } from "./problems";
import { replaceAlteredNumbers, parseAsText } from "./unquoted-numbers";
import { isMap } from "./values";
import { parseYaml, readText } from "./yaml-file";

function readNodes(path: string): Record<string, unknown> {
  const source = readText(path);
  const read = parseYaml(source, { stringKeys: true });
  const nodes = replaceAlteredNumbers(read, parseAsText(source), (typed) => typed);
  if (!isMap(nodes)) throw new Error("it must be a map of node names to nodes, as under k3s:nodes");
  return nodes;
}

export function withNodesFile(input: Record<string, unknown>): Record<string, unknown> {
  const { nodesFile, nodes } = input;
  if (typeof nodesFile !== "string" || nodesFile === "" || (nodes && !isMap(nodes))) return input;
  const listed = isMap(nodes) ? nodes : {};
  try {
    const more = readNodes(localPath(nodesFile));
    const twice = Object.keys(listed).filter((name) => Object.hasOwn(more, name));
    if (twice.length > 0) throw new Error(`k3s:nodes also lists ${twice.join(", ")}; list each node only once`);
    return { ...input, nodes: { ...more, ...listed } };
  } catch (error) {
    throw new ConfigError([{ path: ["nodesFile"], message: `cannot use ${nodesFile}: ${(error as Error).message}` }]);
  }
}
