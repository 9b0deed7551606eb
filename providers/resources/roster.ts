// In front of every change to the list of nodes: preflight for those that come, safety for those that go.
import { isIP } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { minorOf } from "../../config/version";
import type { Refusal } from "../common/report";
import { allReported, progress } from "../common/report";
import { nodesDemandingMore, recordDemands } from "../procedures/cluster/demands";
import { dropUnsavedClaim } from "../procedures/cluster/departures";
import type { RosterContext, RosterInputs, RosterResults } from "../procedures/cluster/roster";
import { admitNodes, rosterContext, rosterInputs, rosterResults, targetsOf } from "../procedures/cluster/roster";
import { sqliteRefusal } from "../procedures/node/removal-refusals";
import { rosterEffects } from "../procedures/preview/roster-changes";
import { restoreRequest } from "../procedures/restore-request";
import { maintenanceRefusal } from "../procedures/rollout/health";
import { runOf } from "../procedures/run";
import type { WithContext } from "../pulumi/context";
import { limitHeapGrowth } from "../pulumi/heap";
import type { WithOutlook } from "../pulumi/preview";
import { outlookIn } from "../pulumi/preview";
import type { Bag } from "../pulumi/provider";
import { defineProvider } from "../pulumi/provider";
import { recordEdits } from "../pulumi/revisions";
import { isKnown } from "../pulumi/sdk-internals";
import { sshRoute } from "../ssh/ssh-command";

type Members = Record<string, RosterInputs["members"][string] | undefined>;

export type RosterArgs = WithContext<RosterInputs, RosterContext & { edits: Record<string, string> }> & WithOutlook;

/** Short of `destroy`, a machine is deleted only with consent that names it. */
export function machineDeletions(olds: Bag, news: Bag, deleteMachines: string[] = []): Refusal[] {
  const [before = {}, after = {}] = [olds.members, news.members] as (Members | undefined)[];
  const reasons = Object.keys(before).flatMap((name) => {
    if (!before[name]?.instance && after[name]?.instance) {
      return `${name}: it has a machine already. Give the new machine a node of its own, then remove this one.`;
    }
    if (!before[name]?.instance || after[name]?.instance) return [];
    if (after[name]) {
      return `${name}: without proxmox.create its machine would be deleted under it. Put that back, or remove the node.`;
    }
    const consent = `To agree, list ${name} in k3s:removal.deleteMachines.`;
    return deleteMachines.includes(name) ? [] : `${name}: its machine would be deleted, with all its disks. ${consent}`;
  });
  return reasons.map((reason) => ({ property: "nodes", reason }));
}

/** The late delete of the old role's install would wipe the new one. */
function roleChanges(before: Partial<RosterInputs>, after: RosterInputs): Refusal[] {
  return Object.entries(before.members ?? {})
    .filter(([name, { role }]) => (after.members[name]?.role ?? role) !== role)
    .map(([name]) => ({
      property: "nodes",
      reason: `${name} cannot change its role in place: remove it from k3s:nodes, run \`pulumi up\`, and add it again.`,
    }));
}

function sqliteRemovals(before: Partial<RosterInputs>, after: RosterInputs): Refusal[] {
  if (before.fixed?.datastore !== "sqlite" || restoreRequest()) return [];
  return Object.entries(before.members ?? {})
    .filter(([name, { role }]) => role === "server" && !(name in after.members))
    .map(([name]) => ({ property: "nodes", reason: sqliteRefusal(name) }));
}

/** With a new `host` the machine may have been renumbered. Its Install then refuses, once that host is saved for a removal. */
function memberMoves(before: Partial<RosterInputs>, after: RosterInputs): Refusal[] {
  const serversIn = (members: RosterInputs["members"] = {}): number =>
    Object.values(members).filter(({ role }) => role === "server").length;
  const placeOf = (member: RosterInputs["members"][string]): string =>
    member.address?.[0] ?? member.interface ?? member.ssh.host;
  const hasOthers = serversIn(before.members) > 1;
  if (before.fixed?.datastore !== "etcd" || restoreRequest() || !(hasOthers || serversIn(after.members) > 1)) return [];
  return Object.entries(before.members ?? {}).flatMap(([name, was]) => {
    const now = after.members[name];
    if (was.role !== "server" || now?.ssh.host !== was.ssh.host || !isKnown([now.address, now.interface])) return [];
    if (placeOf(now) === placeOf(was)) return [];
    const reason = hasOthers
      ? `${name} cannot change its address or interface while etcd has other members: put the edit back, or remove it from k3s:nodes, run \`pulumi up\`, and add it again.`
      : `${name} can move only while it is the only server: run \`pulumi up\` with its new address first, and add the other servers afterwards.`;
    return [{ property: "address", reason }];
  });
}

/** A server that takes none of the steps would end up two minor releases behind the others. */
function serversLeftBehind({ members = {} }: Partial<RosterInputs>, after: RosterInputs, via: string[]): Refusal[] {
  if (via.length === 0 || restoreRequest()) return [];
  const servers = Object.entries(members).filter(([, { role }]) => role === "server");
  const isInUse = (name: string): boolean => name in after.members && !after.members[name]?.paused;
  const goesFar = servers.some(
    ([name, { version }]) => isInUse(name) && minorOf(after.members[name]?.version ?? version) - minorOf(version) > 1,
  );
  return servers
    .filter(([name]) => goesFar && !isInUse(name))
    .map(([name]) => ({
      property: "version",
      reason:
        `${name} is paused or being removed, and would fall two minor releases behind the other servers. ` +
        "Bring it back or remove it in one `pulumi up`, and change k3s:version in the next.",
    }));
}

function serversAddedBeside(
  held: string | undefined,
  { members = {} }: Partial<RosterInputs>,
  after: RosterInputs,
): Refusal[] {
  if (!held || !(held in members)) return [];
  return Object.entries(after.members)
    .filter(([name, { role, paused }]) => role === "server" && !paused && !(name in members))
    .map(([name]) => ({ property: "maintenance", reason: maintenanceRefusal(name, held) }));
}

/** The id is new, or unknown in a preview, only when Pulumi replaces the Identity or it looks at live servers again. */
function identityChanges(before: Partial<RosterInputs>, after: RosterInputs, isAdopting: boolean): Refusal[] {
  if (!before.cluster || before.cluster === after.cluster || isAdopting || restoreRequest()) return [];
  const servers = Object.entries(before.members ?? {}).flatMap(([name, { role }]) => (role === "server" ? [name] : []));
  // The id is found again only on a listed server.
  const isAnyListed = servers.some((name) => name in after.members);
  const listAgain = isAnyListed ? "" : `put ${servers.join(", ")} back in k3s:nodes for one run, and `;
  const reason =
    "The Identity holds the cluster's id and token, and cannot be replaced. Leave it out of --replace, " +
    `or run \`pulumi state untaint\` on it. If it was replaced already, ${listAgain}set k3s:adopt.`;
  return [{ property: "cluster", reason }];
}

/** The server that the kubeconfig points at. It stays the same for as long as that server is in use. */
export async function chooseEndpoint(
  members: RosterInputs["members"],
  before: Partial<RosterInputs>,
): Promise<RosterInputs["endpoint"]> {
  const inUse = Object.entries(members).filter(([, { role, paused }]) => role === "server" && !paused);
  const chosen =
    inUse.find(([name]) => name === before.endpoint?.node) ??
    inUse.find(([name]) => before.members?.[name]) ??
    inUse[0];
  if (!chosen) return undefined;
  const [node, { ssh }] = chosen;
  // Another user's ssh config may resolve an alias otherwise, which must not show as a change.
  if (node === before.endpoint?.node && before.members?.[node]?.ssh.host === ssh.host) return before.endpoint;
  return {
    node,
    host: isIP(ssh.host) || !isKnown(ssh.host) ? ssh.host : (await sshRoute({ host: ssh.host })).hostname,
  };
}

export const rosterProvider = defineProvider<RosterInputs, RosterResults, RosterContext>({
  context: rosterContext,
  inputs: rosterInputs,
  results: rosterResults,
  apply: admitNodes,
  outdated: (state) => state.evictionDue === true || nodesDemandingMore(state as RosterInputs).length > 0,
  previewPlace: "first",
  effects: (state, news, { removal, adopt, via = [] }, { drains }) =>
    rosterEffects((state as Partial<RosterInputs>).members ?? {}, (news as RosterInputs).members, {
      lost: removal?.lost ?? [],
      isAdopting: !isDeepStrictEqual(adopt, {}),
      drains,
      via,
    }),
  async remove(state) {
    await allReported(targetsOf(state, state).map(dropUnsavedClaim));
  },
  async check(olds, news, { removal, adopt, checks, via = [] }) {
    const [before, after] = [olds as Partial<RosterInputs>, news as RosterInputs];
    limitHeapGrowth(Object.keys(after.members).length);
    const run = runOf(after);
    run.isDeploying = true;
    run.listedNodes = Object.keys(after.members);
    run.lostNodes = removal?.lost ?? [];
    const outlook = outlookIn(news);
    for (const [name, { paused }] of Object.entries(after.members))
      if (paused && !outlook) progress(name, "is paused, and left alone");
    const endpoint = await chooseEndpoint(after.members, before);
    return {
      inputs: { ...news, endpoint },
      silent: { ...recordEdits(olds, news), ...recordDemands(olds, after, checks) },
      refusals: [
        ...identityChanges(before, after, !isDeepStrictEqual(adopt, {})),
        ...roleChanges(before, after),
        ...sqliteRemovals(before, after),
        ...memberMoves(before, after),
        ...serversLeftBehind(before, after, via),
        ...serversAddedBeside(outlook?.heldServer, before, after),
        ...machineDeletions(olds, news, removal?.deleteMachines),
      ],
    };
  },
});
