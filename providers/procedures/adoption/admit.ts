import type * as z from "zod";
import { allReported, Failure, indent, progress } from "../../common/report";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import type { wantedNode } from "./compare";
import { disagreements, flagChanges } from "./compare";
import type { LiveNode } from "./live";
import { findLiveNode, findOwnSettings } from "./live";

function refuse(problems: string[]): void {
  if (problems.length === 0) return;
  throw new Failure(
    `The stack file disagrees with the cluster that it is to adopt; nothing was changed.\n${indent(problems.join("\n"))}`,
  );
}

/** With the state lost, only the nodes know the settings that are fixed. */
export async function admitOwn(
  nodes: Target[],
  wantedNodes: Record<string, z.output<typeof wantedNode>>,
): Promise<void> {
  const problemsOf = async (node: Target): Promise<string[]> => {
    const wanted = wantedNodes[node.name];
    const own = wanted && (await findOwnSettings(await connect(node)));
    return own ? disagreements(own, wanted).map((text) => `${node.name}: ${text}`) : [];
  };
  refuse((await allReported(nodes.map(problemsOf))).flat());
}

/** Checks every foreign node against the stack file before any is changed, and gives them by name. */
export async function admitForeign(
  nodes: Target[],
  wantedNodes: Record<string, z.output<typeof wantedNode>>,
): Promise<Map<string, LiveNode>> {
  const found = await allReported(
    nodes.map(async (node) => {
      const wanted = wantedNodes[node.name];
      const live = wanted && (await findLiveNode(await connect(node)));
      return live ? [{ name: node.name, live, wanted }] : [];
    }),
  );
  const problems = found
    .flat()
    .flatMap(({ name, live, wanted }) => disagreements(live, wanted).map((text) => `${name}: ${text}`));
  refuse(problems);
  for (const { name, live, wanted } of found.flat()) {
    for (const change of flagChanges(live.flags, wanted.config)) progress(name, `adoption changes ${change}`);
  }
  return new Map(found.flat().map(({ name, live }) => [name, live]));
}
