// Pulumi cannot hand more than 128 KiB of config to a program, so a large fleet is listed in a file of its own.
import { readFileSync, statSync } from "node:fs";
import { parse } from "yaml";
import { localPath } from "./local-path";
import { ConfigError } from "./problems";
import { isMap } from "./values";

const MOST_MEBIBYTES = 4;

function readNodes(path: string): Record<string, unknown> {
  if (statSync(path).size > MOST_MEBIBYTES * 2 ** 20) throw new Error(`it is over the limit of ${MOST_MEBIBYTES} MiB`);
  const nodes: unknown = parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)), { merge: true });
  if (!isMap(nodes)) throw new Error("it must be a map of node names to nodes, as under k3s:nodes");
  return nodes;
}

export function withNodesFile(input: Record<string, unknown>): Record<string, unknown> {
  const { nodesFile, nodes } = input;
  if (typeof nodesFile !== "string" || nodesFile === "") return input;
  const listed = isMap(nodes) ? nodes : {};
  try {
    const more = readNodes(localPath(nodesFile));
    const twice = Object.keys(listed).filter((name) => Object.hasOwn(more, name));
    if (twice.length > 0) throw new Error(`k3s:nodes also lists ${twice.join(", ")}`);
    return { ...input, nodes: { ...more, ...listed } };
  } catch (error) {
    throw new ConfigError([{ path: ["nodesFile"], message: `cannot use ${nodesFile}: ${(error as Error).message}` }]);
  }
}
