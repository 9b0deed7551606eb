import type * as z from "zod";
import { allReported, Failure, indent, progress } from "../../common/report";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import type { wantedNode } from "./compare";
import { disagreements, flagChanges } from "./compare";
import type { LiveNode } from "./live";
import { findLiveNode } from "./live";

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
  if (problems.length > 0) {
    throw new Failure(
      `The stack file disagrees with the cluster that it is to adopt; nothing was changed.\n${indent(problems.join("\n"))}`,
    );
  }
  for (const { name, live, wanted } of found.flat()) {
    for (const change of flagChanges(live.flags, wanted.config)) progress(name, `adoption changes ${change}`);
  }
  return new Map(found.flat().map(({ name, live }) => [name, live]));
}
