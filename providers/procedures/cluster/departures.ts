// Whether the nodes that were taken off the list may go. It is decided before anything changes.
import * as z from "zod";
import { allReported, Failure, note } from "../../common/report";
import { hasJoined, k3sStateOf } from "../../host/k3s/state";
import type { Api } from "../../kubernetes/api";
import { listOf } from "../../kubernetes/objects";
import { survivesRemoval } from "../../kubernetes/quorum";
import { LEDGER_DIRECTORY } from "../../ledger/ledger";
import { eraseLedger } from "../../ledger/reconcile";
import { ownerOf } from "../../ledger/subject";
import type { Machine } from "../../ssh/machine";
import { connect, connectIfThere } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { sqliteRefusal } from "../node/removal-refusals";
import type { Peers } from "../peers";
import { isRestoring } from "../restore-request";
import { memberHealth, runsEtcd } from "../rollout/health";
import type { Leaver } from "../rollout/leave";
import { isInCluster, leaveCluster } from "../rollout/leave";
import { findApi, readyServer } from "../rollout/servers";
import { isLost } from "../run";

const term = z.object({ matchExpressions: z.array(z.object({ values: z.array(z.string()).default([]) })).default([]) });

export const volume = z.object({
  spec: z.object({
    claimRef: z.object({ namespace: z.string(), name: z.string() }).optional(),
    nodeAffinity: z.object({ required: z.object({ nodeSelectorTerms: z.array(term) }) }).optional(),
  }),
  status: z.object({ phase: z.string().optional() }).prefault({}),
});

/** The claims whose volumes can be used on this node and no other. */
export function localClaims(volumes: z.output<typeof volume>[], nodeName: string): string[] {
  return volumes.flatMap(({ spec: { claimRef, nodeAffinity }, status }) => {
    const terms = nodeAffinity?.required.nodeSelectorTerms ?? [];
    const tied = terms.every((each) => each.matchExpressions.some(({ values }) => values.join() === nodeName));
    return claimRef && status.phase === "Bound" && terms.length > 0 && tied
      ? [`${claimRef.namespace}/${claimRef.name}`]
      : [];
  });
}

/** A node that is declared lost but answers is removed like any other. */
export function reachLeaver({ node }: Leaver): Promise<Machine | undefined> {
  return isLost(node) ? connectIfThere(node) : connect(node);
}

async function volumeRefusals(api: Api, leaving: Leaver[]): Promise<string[]> {
  if (leaving.length === 0) return [];
  const listing = await api.kubectl("listing volumes", ["get", "pv", "-o", "json"]);
  const volumes = listOf(volume).parse(JSON.parse(listing));
  return leaving.flatMap(({ node: { name }, nodeName }) => {
    const claims = localClaims(volumes, nodeName).join(", ");
    const consent = `Move that data, or agree to lose it by listing ${name} in k3s:removal.discardVolumes.`;
    return claims ? [`${name}: it holds the local volumes of the claims ${claims}. ${consent}`] : [];
  });
}

async function quorumRefusals(api: Api, peers: Peers, leaving: Leaver[], listed: string[]): Promise<string[]> {
  const servers = leaving.filter(({ role }) => role === "server");
  if (servers.length === 0 || !(await runsEtcd(api, peers))) return [];
  const members = await memberHealth(api, peers);
  const joining = listed.filter((name) => !members.some(({ nodeName }) => nodeName === name)).length;
  const nodeNames = servers.map(({ nodeName }) => nodeName);
  if (survivesRemoval(members, nodeNames, joining)) return [];
  const names = servers.map(({ node }) => node.name).join(", ");
  const down = members.filter((member) => !member.healthy).map((member) => member.name ?? member.nodeName);
  return [
    `Removing ${names} would make etcd lose quorum, with ${down.join(", ")} down. Bring those back first, or remove them too. ` +
      `To have \`pulumi up --refresh\` repair them, list ${names} again meanwhile.`,
  ];
}

async function sqliteRefusals(peers: Peers, machines: (Machine | undefined)[]): Promise<string[]> {
  const refusalOf = async (machine?: Machine): Promise<string[]> =>
    machine && (await k3sStateOf(machine, "server", peers.dataDir)).data === "sqlite"
      ? [sqliteRefusal(machine.name)]
      : [];
  return (await Promise.all(machines.map(refusalOf))).flat();
}

export interface Unlisted {
  now: Leaver[];
  /** In an earlier run, which may or may not have seen them out. */
  earlier: Leaver[];
}

/** True only when every server answers and none has started, as after a first `up` that failed early. */
export async function isUninitialized(servers: Target[]): Promise<boolean> {
  for (const server of servers) {
    const machine = server.paused ? undefined : await connectIfThere(server);
    if (machine ? await hasJoined(machine) : !isLost(server)) return false;
  }
  return true;
}

/** There is no API to ask during a restore, so only what is lost can go. */
async function refuseDuringRestore(leaving: Leaver[]): Promise<Leaver[]> {
  const machines = await allReported(leaving.map(reachLeaver));
  const alive = leaving.find((_, index) => machines[index]);
  if (alive) throw new Failure(`${alive.node.name}: keep it in k3s:nodes for the restore, and remove it afterwards.`);
  return [];
}

async function haveNoK3s(leaving: Leaver[], { dataDir }: Peers): Promise<boolean> {
  const hasNone = async ({ node, role }: Leaver): Promise<boolean> => {
    const machine = await connectIfThere(node);
    const state = machine && (await k3sStateOf(machine, role, dataDir));
    return state !== undefined && !state.unit.exists && !state.data;
  };
  return !(await Promise.all(leaving.map(hasNone))).includes(false);
}

/** A member that is down keeps other servers from joining or restarting. */
async function evictIfDown(api: Api, peers: Peers, leaving: Leaver, machine?: Machine): Promise<void> {
  if (machine && (leaving.role === "agent" || (await k3sStateOf(machine, "server", peers.dataDir)).unit.running))
    return;
  await leaveCluster(api, peers, leaving, machine);
}

export interface Departures {
  /** Those that have yet to leave. */
  leaving: Leaver[];
  /** A server is down and could not be evicted for want of an API, so the next run has to try again. */
  evictionDue?: boolean;
}

/** Refuses what is unsafe, and evicts those that are down so that others can join. */
export async function admitDepartures(
  peers: Peers,
  { now, earlier }: Unlisted,
  { listedServers, discardVolumes }: { listedServers: string[]; discardVolumes: string[] },
): Promise<Departures> {
  if (isRestoring(peers.servers)) return { leaving: await refuseDuringRestore(now) };
  const unlisted = [...now, ...earlier];
  if (unlisted.length === 0 || (await isUninitialized(peers.servers))) return { leaving: [] };
  const ready = await readyServer(peers);
  // They have nothing to lose, so the servers may be repaired first.
  if (!ready && (await haveNoK3s(unlisted, peers)))
    return { leaving: unlisted, evictionDue: unlisted.some(({ role }) => role === "server") };
  const api = ready ?? (await findApi(peers));
  const present = await Promise.all(earlier.map(({ nodeName }) => isInCluster(api, peers, nodeName)));
  const leaving = [...now, ...earlier.filter((_, index) => present[index])];
  const machines = await allReported(leaving.map(reachLeaver));
  const alive = leaving.filter((_, index) => machines[index]);

  const refusals = [
    ...(await sqliteRefusals(peers, machines)),
    ...(await volumeRefusals(
      api,
      alive.filter(({ node }) => !discardVolumes.includes(node.name)),
    )),
    ...(await quorumRefusals(api, peers, leaving, listedServers)),
  ];
  if (refusals.length > 0) throw new Failure(`${refusals.join("\n")}\nNothing was changed.`);
  for (const [index, one] of leaving.entries()) await evictIfDown(api, peers, one, machines[index]);
  return { leaving: alive };
}

/** A claim whose create was cut short is on the machine and not in the state, so no delete would come for it. */
export async function dropUnsavedClaim(node: Target): Promise<void> {
  // A machine that was created for the node is deleted with all that is on it.
  if (node.paused || node.instance !== undefined) return;
  // What was undone before may have been the login itself.
  const machine = await connect(node).catch(() => undefined);
  if (machine) return eraseLedger(machine, ownerOf(node, "claim"));
  if (!isLost(node))
    note(node.name, `cannot log in to check for leftovers; an interrupted first run may have left ${LEDGER_DIRECTORY}`);
}
