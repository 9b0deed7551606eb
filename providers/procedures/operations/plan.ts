// What a rolling command will do, from a look at the nodes. It disturbs none of them.
import * as z from "zod";
import { allReported, Failure } from "../../common/report";
import { claimOf } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { serviceStatus } from "../../host/os/services";
import { isCordonedByUs } from "../../kubernetes/drain";
import type { Lease } from "../../kubernetes/lease";
import type { KubeNode } from "../../kubernetes/objects";
import { isReady } from "../../kubernetes/objects";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import { lockOf } from "../lock";
import type { Peers } from "../peers";
import { awaitsGate } from "../rollout/gate";
import { maintenanceRefusal } from "../rollout/health";
import { findApi, readyServer } from "../rollout/servers";
import type { Job, Member } from "./jobs";
import { refuseUnknownMaintenance, requireSettled } from "./refusals";

export interface Roll {
  job: Job;
  /** The nodes and groups as they were typed. The same again continues a roll that did not finish. */
  selection: string;
  /** None of them is paused. */
  members: Member[];
  peers: Peers;
}

export interface Turn extends Member {
  /** Nothing for a node that only has to be seen back in service. */
  work?: string;
  /** `unfinished` is Ready, but still cordoned or before its gate. */
  condition: "healthy" | "unfinished" | "not Ready" | "down";
}

export interface Plan {
  /** Stopped servers that are started together, because the API is down. */
  starting: Member[];
  /** One stage ends before the next begins: nodes that are out of service already, then servers, then agents. */
  stages: Turn[][];
  /** By the earlier run that this one continues. */
  done: string[];
  upToDate: string[];
}

/** Kept on the lock's Lease, so that anyone can continue. */
const progressNote = z.object({ selection: z.string(), at: z.number(), done: z.array(z.string()) });

export type ProgressNote = z.output<typeof progressNote>;

export const noteKeyOf = ({ name }: Job): string => `k3s-pulumi/unfinished-${name}`;

/** After that, the same command is taken for a new wish. */
const CONTINUES_FOR_MS = 24 * 3600 * 1000;

function doneEarlier({ job, selection }: Roll, { metadata }: Lease): string[] {
  const note = progressNote.safeParse(JSON.parse(metadata.annotations[noteKeyOf(job)] ?? "null")).data;
  return note?.selection === selection && Date.now() - note.at < CONTINUES_FOR_MS ? note.done : [];
}

export async function conditionOfMember(
  machine: Machine,
  { role }: Member,
  node?: KubeNode,
): Promise<Turn["condition"]> {
  if (!(await serviceStatus(machine, serviceOf(role))).running) return "down";
  if (!node || !isReady(node)) return "not Ready";
  return isCordonedByUs(node) || awaitsGate(node) ? "unfinished" : "healthy";
}

async function stoppedServers({ job, members, peers }: Roll): Promise<Member[]> {
  if (job.name !== "restart" || (await readyServer(peers))) return [];
  const ifStopped = async (member: Member): Promise<Member[]> => {
    const machine = await connect(member.node);
    return (await serviceStatus(machine, serviceOf("server"))).active ? [] : [member];
  };
  return (await allReported(members.filter(({ role }) => role === "server").map(ifStopped))).flat();
}

/** The server's own turn would refuse this too, but only after the plan had been agreed to. */
function refuseSecondServer(turns: Turn[], { etcd, servers, maintenance }: Peers): void {
  const held = etcd ? servers.find(({ name }) => maintenance?.[name]) : undefined;
  const stopping = turns.find(({ role, work, condition }) => role === "server" && work && condition !== "down");
  if (held && stopping)
    throw new Failure(`${maintenanceRefusal(stopping.node.name, held.name)} To roll only the agents, name \`agent\`.`);
}

/** Throws `Locked` while another run is at work, before its rebooting node could be taken for a dead one. */
export async function planRoll(roll: Roll): Promise<Plan> {
  const { job, members, peers } = roll;
  const starting = await stoppedServers(roll);
  let [done, nodes]: [string[], KubeNode[]] = [[], []];
  if (starting.length === 0) {
    done = doneEarlier(roll, await lockOf(peers, `k3s-pulumi ${job.name}`).awaitFree(() => findApi(peers)));
    nodes = await (await findApi(peers)).nodes();
  }
  refuseUnknownMaintenance(nodes, peers);
  await requireSettled(members, peers);

  const turnOf = async (member: Member): Promise<Turn> => {
    const machine = await connect(member.node);
    if (starting.includes(member)) return { ...member, condition: "down" };
    const { nodeName } = await claimOf(machine);
    const node = nodes.find(({ metadata }) => metadata.name === nodeName);
    const condition = starting.length > 0 ? "healthy" : await conditionOfMember(machine, member, node);
    const isDone = done.includes(member.node.name) && condition !== "down";
    return { ...member, condition, work: isDone ? undefined : await job.plan(machine) };
  };
  const all = await allReported(members.map(turnOf));
  refuseSecondServer(all, peers);
  const stageOf = ({ condition, work, role }: Turn): string =>
    `${condition !== "healthy" ? "troubled" : work ? "healthy" : "idle"} ${role}`;
  const byStage = Map.groupBy(all, stageOf);
  const stages = ["troubled server", "troubled agent", "healthy server", "healthy agent"].map(
    (stage) => byStage.get(stage) ?? [],
  );
  const idle = all.filter((turn) => stageOf(turn).startsWith("idle")).map(({ node }) => node.name);
  return {
    starting,
    stages: stages.filter((stage) => stage.length > 0),
    done: idle.filter((name) => done.includes(name)),
    upToDate: idle.filter((name) => !done.includes(name)),
  };
}

function fateOf({ work, condition, role }: Turn, { drain, singleNode }: Peers): string {
  if (!work) return `wait until it is healthy, and put it back in service`;
  if (condition === "down") return `${work}, with no drain, since k3s is not running`;
  if (condition === "not Ready") return `${work}, with no drain, since the ${role} is not Ready`;
  return drain.enabled && !singleNode ? `drain, ${work}` : work;
}

/** Nodes with the same fate share a line. */
export function describePlan({ starting, stages, done, upToDate }: Plan, { peers, job }: Roll): string[] {
  const named = (members: Member[]): string => members.map(({ node }) => node.name).join(", ");
  const ofStage = (stage: Turn[]): string[] =>
    [...Map.groupBy(stage, (turn) => fateOf(turn, peers))].map(([fate, turns]) => {
      const together = stage[0]?.role === "agent" ? peers.batch : 1;
      const pace = stage.length === 1 ? "" : together === 1 ? "; one at a time" : `; up to ${together} at a time`;
      return `${named(turns)}: ${fate}${pace}`;
    });
  const stopsServer = stages.flat().some(({ role, work }) => role === "server" && work);
  const serving = peers.servers.filter(({ paused }) => !paused).length;
  const losesApi = stopsServer && (peers.etcd ? peers.servers.length < 3 : serving < 2);
  return [
    starting.length > 0 && `${named(starting)}: start k3s at once, since the API is down`,
    ...stages.flatMap(ofStage),
    done.length > 0 && `${done.join(", ")}: done already, by the ${job.name} that this one continues`,
    upToDate.length > 0 && `${upToDate.join(", ")}: up to date`,
    losesApi && `The API is down while a server ${job.name === "restart" ? "restarts" : "reboots"}.`,
    peers.gate && stages.length > 0 && "k3s:upgrade.gate must pass after each node.",
  ].filter((line): line is string => Boolean(line));
}
