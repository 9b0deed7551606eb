// Checks of groups, of the nodes' membership in them, and of what `unset` names.
import type { ClusterConfig, NodeConfig } from "../cluster";
import { isRole } from "../flags";
import type { Layer } from "../layers";
import { namesIn } from "../layers";
import type { Path, Problem } from "../problems";
import { when } from "../problems";
import { didYouMean } from "../values";

const ownPath = (node: NodeConfig): Path => node.layers.at(-1)?.path ?? [];

/** A node that has no role is resolved as an agent, so that the other checks can run. */
export function missingRoles(cluster: ClusterConfig): Problem[] {
  return cluster.nodes
    .filter((node) => !node.layers.some((layer) => layer.role))
    .map((node) => ({
      path: [...ownPath(node), "role"],
      message: "is required, and must be one of: server, agent",
      restsOn: [[...ownPath(node), "groups"], ...node.groups.map((name) => ["groups", name, "role"])],
    }));
}

function checkDefinitions({ groups, nodes }: ClusterConfig): Problem[] {
  const nodeNames = new Set(nodes.map((node) => node.name));
  return Object.entries(groups).flatMap(([name, { role, ssh }]) => [
    ...when(
      nodeNames.has(name) && !isRole(name),
      ["groups", name],
      "is also the name of a node, and commands take both; rename the group",
    ),
    ...when(
      isRole(name) && role,
      ["groups", name, "role"],
      `has no effect, because this group applies to the nodes whose role is ${name}; remove it`,
    ),
    ...when(ssh.hostKey, ["groups", name, "ssh", "hostKey"], "identifies one machine; set it on the node"),
  ]);
}

function checkMembership({ groups }: ClusterConfig, node: NodeConfig): Problem[] {
  const path = [...ownPath(node), "groups"];
  const known = Object.keys(groups);
  return node.groups.slice(1).flatMap((name) => {
    if (isRole(name)) {
      const message = `lists ${name}, a group that applies by role; remove it, or set role: ${name}`;
      return { path, message, restsOn: [[...ownPath(node), "role"]] };
    }
    if (known.includes(name)) return [];
    const advice = didYouMean(name, known) || `; add it there, as "${name}: {}" if it has no settings`;
    return { path, message: `lists ${name}, which is not in k3s:groups${advice}`, restsOn: [["groups", name]] };
  });
}

/** A group's `unset` may name something that only some of its nodes inherit. */
function checkUnset({ nodes }: ClusterConfig): Problem[] {
  const uses = nodes.flatMap((node) =>
    node.layers.flatMap((layer, index) =>
      layer.unset.length > 0 ? { node, layer, before: node.layers.slice(0, index) } : [],
    ),
  );
  return [...Map.groupBy(uses, ({ layer }) => JSON.stringify(layer.path)).values()].flatMap((same) => {
    const { path, unset } = same[0]?.layer as Layer;
    const before = same.flatMap((use) => use.before);
    const inherited = [...new Set(before.flatMap(({ settings }) => namesIn(settings)))];
    return unset
      .filter((name) => !inherited.includes(name))
      .map((name) => ({
        path: [...path, "unset"],
        message: `lists ${name}, which is not inherited here${didYouMean(name, inherited) || "; remove it"}`,
        restsOn: [
          ...same.map(({ node }) => [...ownPath(node), "groups"]),
          ...before.map((layer) => [...layer.path, ...name.split(".")]),
        ],
      }));
  });
}

export function checkGroups(cluster: ClusterConfig): Problem[] {
  return [
    ...checkDefinitions(cluster),
    ...cluster.nodes.flatMap((node) => checkMembership(cluster, node)),
    ...checkUnset(cluster),
  ];
}
