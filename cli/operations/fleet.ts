// A cluster's nodes and settings as of the last `up`. They come from the state, so no program has to run.
import * as z from "zod";
import { didYouMean } from "../../config/values";
import { registerSecret } from "../../providers/common/report";
import { rosterInputs, rosterResults, targetsOf } from "../../providers/procedures/cluster/roster";
import type { Member } from "../../providers/procedures/operations/jobs";
import type { Overview } from "../../providers/procedures/operations/overview";
import { overview } from "../../providers/procedures/operations/overview";
import type { Peers } from "../../providers/procedures/peers";
import type { Target } from "../../providers/ssh/target";
import type { StackChoice, StackNode, StoredResource } from "../stack-nodes";
import { nodesAmong, storedResources } from "../stack-nodes";
import { nameIn, typesIn } from "../urn";

export interface Fleet {
  /** Servers first, and then by name. */
  members: Member[];
  /** The listed servers, then those that are leaving. */
  servers: Target[];
  /** Missing in the state of an earlier release, and for a node that is used alone. */
  overview?: Overview;
  /** What the state has encrypted of its nodes' k3s. */
  secrets: string[];
  /** The nodes on which k3s has been installed. */
  installs(): StackNode[];
  /** The cluster's own resource of this type, such as `Credentials`. */
  resource(type: string): StoredResource | undefined;
}

const roster = rosterInputs.extend(rosterResults.shape);

const isA = (type: string, { urn }: StoredResource): boolean => typesIn(urn).endsWith(`:${type}`);

export function fleetIn(resources: StoredResource[], chosen?: string, secrets: string[] = []): Fleet {
  const names = [...new Set(resources.filter((stored) => isA("Roster", stored)).map(({ urn }) => nameIn(urn)))];
  const [name = ""] = chosen === undefined ? names : [chosen];
  if (names.length === 0) throw new Error("This stack has no cluster yet. Run `pulumi up` first.");
  if (!names.includes(name) || (chosen === undefined && names.length > 1))
    throw new Error(`Choose with --cluster: ${names.join(", ")}.`);

  const resource: Fleet["resource"] = (type) => resources.find((one) => isA(type, one) && nameIn(one.urn) === name);
  const listed = roster.parse(resource("Roster")?.outputs);
  const members = targetsOf(listed, listed)
    .map((node): Member => ({ node, role: listed.members[node.name]?.role ?? "agent" }))
    .sort((a, b) => b.role.localeCompare(a.role) || a.node.name.localeCompare(b.node.name, "en", { numeric: true }));
  const outputs = z.object({ overview }).safeParse(resource("index:Cluster")?.outputs).data;
  const installs = (): StackNode[] => nodesAmong(resources, name);
  return { members, servers: listed.servers, overview: outputs?.overview, secrets, installs, resource };
}

export async function deployedFleet(choice: StackChoice): Promise<Fleet> {
  const { resources, secrets } = await storedResources(choice);
  registerSecret(...secrets);
  return fleetIn(resources, choice.cluster, secrets);
}

export function requireOverview(fleet: Fleet): Overview {
  if (fleet.overview) return fleet.overview;
  throw new Error(
    fleet.resource("index:Cluster")
      ? "The state does not have this cluster's settings for the commands yet. Run `pulumi up` once."
      : "This command is for a Cluster, and not for a K3sServer or K3sAgent that is used alone.",
  );
}

export function peersOf(fleet: Fleet): Peers {
  return { ...requireOverview(fleet).peers, servers: fleet.servers };
}

/** The nodes with these names and in these groups; with no names, all. */
export function choose({ members, overview }: Fleet, names: string[]): { active: Member[]; paused: string[] } {
  const groups = new Map(Object.entries(overview?.groups ?? {}));
  const known = [...new Set([...members.map(({ node }) => node.name), "server", "agent", ...groups.keys()])];
  const unknown = names.filter((name) => !known.includes(name));
  if (unknown.length > 0) {
    const problems = unknown.map((name) => `There is no node or group "${name}"${didYouMean(name, known) || "."}`);
    throw new Error([...problems, "Nodes and groups are those of the last `pulumi up`."].join("\n"));
  }
  const isChosen = ({ node, role }: Member): boolean =>
    names.length === 0 ||
    names.some((name) => name === node.name || name === role || groups.get(name)?.includes(node.name));
  const chosen = members.filter(isChosen);
  return {
    active: chosen.filter(({ node }) => !node.paused),
    paused: chosen.filter(({ node }) => node.paused).map(({ node }) => node.name),
  };
}

export const skipping = (paused: string[]): string => `${paused.join(", ")}: skipped, being paused or in maintenance`;
