// In front of every change to the list of nodes: preflight for those that come, safety for those that go.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { allReported, Failure, progress } from "../../common/report";
import { resolveRelease, source } from "../../host/artifacts/release";
import { claimMemo, naming } from "../../host/claim/claim";
import { role } from "../../host/k3s/state";
import { preflight } from "../../host/preflight";
import type { Candidate } from "../../host/preflight/inputs";
import { preflightInputs } from "../../host/preflight/inputs";
import { ledgerOf } from "../../ledger/ledger";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { expectedHostKey, login, target, withHostKey } from "../../ssh/target";
import { admitForeign, admitOwn } from "../adoption/admit";
import { wantedNode } from "../adoption/compare";
import { asItIsKnown } from "../adoption/live";
import { peers } from "../peers";
import { isRestoring } from "../restore-request";
import type { Leaver } from "../rollout/leave";
import { leaver } from "../rollout/leave";
import { nodesDemandingMore } from "./demands";
import type { Unlisted } from "./departures";
import { admitDepartures, dropUnsavedClaim, isUninitialized } from "./departures";
import { fixed, fixedRefusals } from "./fixed";
import { moved, movedServer } from "./moved-server";

const member = z.object({
  role,
  version: z.string(),
  ssh: login,
  instance: z.string().optional(),
  paused: z.boolean().optional(),
  address: z.array(z.string()).optional(),
  interface: z.string().optional(),
});

const removal = z.object({
  lost: z.array(z.string()).default([]),
  discardVolumes: z.array(z.string()).default([]),
  deleteMachines: z.array(z.string()).default([]),
});

export const rosterInputs = z.object({
  cluster: z.string(),
  members: z.record(z.string(), member),
  fixed,
  /** Filled in by `check`, which makes it known in preview. */
  endpoint: z.object({ node: z.string(), host: z.string() }).optional(),
});

export const rosterContext = z.object({
  checks: z.record(z.string(), z.object({ naming, checks: preflightInputs })),
  peers,
  removal,
  source,
  airgapImages: z.boolean(),
  via: z.array(z.string()),
  /** What each node is to be, when adopting. */
  adopt: z.record(z.string(), wantedNode),
});

export const known = z.record(
  z.string(),
  z.object({ hostKey: z.string(), nodeName: z.string(), addresses: z.array(z.string()) }),
);

export const rosterResults = z.object({
  known,
  servers: z.array(target),
  /** Taken off the list, and not yet seen to be out of the cluster. */
  leaving: z.array(leaver),
  evictionDue: z.boolean().optional(),
  moved: moved.optional(),
});

export type RosterInputs = z.output<typeof rosterInputs>;
export type RosterResults = z.output<typeof rosterResults>;
export type RosterContext = z.output<typeof rosterContext>;
type State = RosterInputs & RosterResults;

export function targetsOf({ cluster, members }: RosterInputs, previous?: State): Target[] {
  return Object.entries(members).map(([name, { ssh, instance, paused }]) => {
    const node = { cluster, name, ssh, instance, paused };
    const before = previous?.members[name];
    return withHostKey(
      node,
      expectedHostKey(node, before && { ...node, instance: before.instance }, previous?.known[name]?.hostKey),
    );
  });
}

function unlisted({ members }: RosterInputs, previous: State): Unlisted {
  const dropped = targetsOf(previous, previous).flatMap(({ paused, ...node }) => {
    const [was, seen] = [previous.members[node.name], previous.known[node.name]];
    return was && seen ? [{ node, role: was.role, nodeName: seen.nodeName }] : [];
  });
  const isUnlisted = ({ node }: Leaver): boolean => !(node.name in members);
  return { now: dropped.filter(isUnlisted), earlier: previous.leaving.filter(isUnlisted) };
}

/** Taken for a rebuilt machine, another one would get the name while the first still runs, with its volumes. */
async function refuseOtherMachine(node: Target, previous?: State): Promise<void> {
  const before = previous?.known[node.name] && previous.members[node.name];
  if (!before || before.ssh.host === node.ssh.host || before.instance !== node.instance) return;
  if (claimMemo.read(await ledgerOf(await connect(node)))) return;
  throw new Failure(
    `${node.name}: ${node.ssh.host} is another machine than the node's, which was at ${before.ssh.host}. ` +
      `List the new machine under a new name, and remove ${node.name}. ` +
      `To keep the name, remove the node with k3s:removal.lost in one \`pulumi up\`, and add it in the next.`,
  );
}

async function examine(now: RosterInputs, context: RosterContext, previous?: State): Promise<RosterResults["known"]> {
  const candidates = targetsOf(now, previous).flatMap((node): Candidate[] => {
    const [entry, checks] = [now.members[node.name], context.checks[node.name]];
    const unchanged =
      isDeepStrictEqual(entry, previous?.members[node.name]) && !nodesDemandingMore(now).includes(node.name);
    return entry && checks && !entry.paused && !unchanged
      ? [{ node, role: entry.role, version: entry.version, ...checks }]
      : [];
  });
  const others = Object.entries(previous?.known ?? {})
    .filter(([name]) => name in now.members && !candidates.some(({ node }) => node.name === name))
    .map(([name, seen]) => ({ name, ...seen }));
  if (candidates.length > 0)
    progress("preflight", `examining ${candidates.length} machine${candidates.length > 1 ? "s" : ""}`);
  const passed = await preflight(candidates, others);
  if (!isRestoring(Object.values(now.members).filter(({ role }) => role === "server")))
    await allReported(candidates.map(({ node }) => refuseOtherMachine(node, previous)));
  if (!previous)
    await admitOwn(
      candidates.map(({ node }) => node),
      context.adopt,
    );
  const foreign = await admitForeign(
    candidates.map(({ node }) => node),
    context.adopt,
  );
  const examined = passed.map((node) => asItIsKnown(node, foreign.get(node.name)));

  // A release that cannot be had is better found now than with the machines half prepared.
  const changing = candidates.filter(({ node, version }) => previous?.members[node.name]?.version !== version);
  await allReported(
    changing.map(async ({ node, version }) =>
      resolveRelease(context.source, version, (await connect(node)).facts.architecture, context.airgapImages),
    ),
  );
  return Object.fromEntries([...others, ...examined].map(({ name, ...seen }) => [name, seen]));
}

/** A new roster would not know the nodes that the same edit removes, and so could neither refuse nor drain them. */
async function refuseReplacement(now: RosterInputs, { adopt }: RosterContext): Promise<void> {
  const nodes = targetsOf(now).filter(({ paused }) => !paused);
  if (Object.keys(adopt).length > 0 || isRestoring(nodes)) return;
  const claims = await Promise.all(nodes.map(async (node) => claimMemo.read(await ledgerOf(await connect(node)))));
  if (!claims.some(Boolean)) return;
  throw new Failure(
    "The Roster remembers the cluster's nodes, and cannot be replaced. Leave it out of --replace, or run " +
      "`pulumi state untaint` on it. If it was deleted from the state, set k3s:adopt.",
  );
}

export async function admitNodes(now: RosterInputs, context: RosterContext, previous?: State): Promise<RosterResults> {
  // `Founding` refuses these in preview, but without one it would come after the machines were prepared anew.
  const reasons = fixedRefusals(previous?.fixed ?? {}, now.fixed).map(({ reason }) => reason);
  if (reasons.length > 0 && !(await isUninitialized(previous?.servers ?? []))) throw new Failure(reasons.join("\n"));
  const seen = await examine(now, context, previous);
  if (!previous) await refuseReplacement(now, context);
  const listed = targetsOf(now, previous)
    .filter(({ name }) => now.members[name]?.role === "server")
    .map((node) => withHostKey(node, seen[node.name]?.hostKey));
  const withServersOf = (leaving: Leaver[]): Target[] => [
    ...listed,
    ...leaving.filter(({ role }) => role === "server").map(({ node }) => node),
  ];

  const gone = previous ? unlisted(now, previous) : { now: [], earlier: [] };
  const nodeNameOf = ({ name }: Target): string => seen[name]?.nodeName ?? name;
  const pausedNodes = listed.filter(({ paused }) => paused).map(nodeNameOf);
  const all = { ...context.peers, pausedNodes, servers: withServersOf([...gone.now, ...gone.earlier]) };
  const listedServers = listed.filter(({ paused }) => !paused).map(nodeNameOf);
  const { leaving, evictionDue } = await admitDepartures(all, gone, { listedServers, ...context.removal });
  await allReported(gone.now.map(({ node }) => dropUnsavedClaim(node)));
  return {
    known: seen,
    servers: withServersOf(leaving),
    leaving,
    evictionDue,
    moved: await movedServer(listed, all.apiPort, { members: now.members, known: seen }, previous),
  };
}
