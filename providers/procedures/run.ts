// What one Pulumi run has decided so far. Each cluster has its own, so two in one program never hold each other up.
import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import type { Role } from "../../config/flags";
import { announceWait, Failure } from "../common/report";
import type { Api } from "../kubernetes/api";
import type { Target } from "../ssh/target";
import type { Effect, Outlook } from "../common/impact";

type Revisions = Record<string, { revision: number }>;

export class ClusterRun {
  /** Set in an `up`, where a delete is one node's removal. It stays false in a `destroy`. */
  isDeploying = false;
  /** Whether a resource of any node has been created or updated. */
  hasChangedNodes = false;
  /** Whether a server that needed no restart had no API, as without quorum. The run is not green until one answers. */
  hasMetSilentApi = false;
  /** The nodes in `removal.lost`. A delete sees only stored state, so the roster leaves them here. */
  lostNodes: string[] = [];
  /** The resources that Pulumi has called `check` for, and which the program therefore still has. */
  readonly checkedResources = new Set<string>();
  /** The nodes in the stack file, if the Roster is in this run. */
  listedNodes?: string[];
  /** How the program reaches each node now. A resource that it no longer has remembers an older way. */
  readonly targets = new Map<string, Target>();
  /** The Roster's numbered edits, if it is in this run. A preview may not know this run's yet. */
  revisions?: { before: Revisions; now?: Revisions };
  /** The resources that an earlier run did not get through. */
  readonly behind = new Set<string>();
  /** The Nodes that this run has taken out of service, and whose upgrade gates it will see to. */
  readonly disrupted = new Set<string>();
  /** The nodes that are being started out of turn. One may come up by itself just before it is restarted. */
  readonly recovering = new Set<string>();
  /** The name of the snapshot from before this run's upgrade. */
  upgradeSnapshot?: Promise<string | undefined>;
  /** Searches for a server's API that are under way, by the server that they leave out. */
  readonly apiSearches = new Map<string | undefined, Promise<Api>>();

  /** The current `delete` list of a standalone `Addons`, and its way into the cluster. */
  addonDeletions?: { titles: string[]; kubeconfig: string };

  /** Keeps a stopped server from being started for quorum while its datastore is being copied. */
  readonly stoppedServers = pLimit(1);

  /** The node in `proxmox.replace`. */
  mayReplaceMachineOf?: string;
  /** Set in a preview that may replace a machine. */
  outlook?: Outlook;
  /** The nodes whose machines this run is replacing. */
  readonly replacedMachines = new Set<string>();

  /** Containers restart when their settings are put back, so they do it one by one. */
  readonly containerRestarts = pLimit(1);

  #failedNode?: string;
  readonly #atWork = new Set<string>();
  #agentTurns?: LimitFunction;
  /** Settles when the last server that asked for a turn has had it. */
  #serverTurn: Promise<unknown> = Promise.resolve();
  readonly #agentsAtWork = new Set<Promise<unknown>>();

  get isAnyInTurn(): boolean {
    return this.#atWork.size > 0;
  }

  /** Lets no other node start any work. */
  halt(node: string): void {
    this.#failedNode ??= node;
  }

  /** Runs `work`, and halts if it fails. */
  async haltOnFailure<T>(node: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      this.halt(node);
      throw error;
    }
  }

  /** Pulumi lets running steps finish after a failure, and one that waits for its turn counts as running. */
  stopIfHalted(node: string): void {
    if (this.#failedNode) throw new Failure(`${node}: left as it was, because ${this.#failedNode} failed first.`);
  }

  /** A server alone, or up to `maxAgents` agents together, and nobody after a failure. */
  inTurn<T>(node: string, role: Role, maxAgents: number, work: () => Promise<T>): Promise<T> {
    const endWait = announceWait(node, () => `waiting for its turn, after ${[...this.#atWork].join(", ")}`);
    const start = async (): Promise<T> => {
      endWait();
      this.stopIfHalted(node);
      this.#atWork.add(node);
      return this.haltOnFailure(node, work).finally(() => this.#atWork.delete(node));
    };
    if (role === "server") {
      const turn = Promise.allSettled([this.#serverTurn, ...this.#agentsAtWork]).then(start);
      this.#serverTurn = turn.catch(() => undefined);
      return turn;
    }
    this.#agentTurns ??= pLimit(maxAgents);
    return this.#agentTurns(() => {
      const turn = this.#serverTurn.then(start);
      this.#agentsAtWork.add(turn);
      return turn.finally(() => this.#agentsAtWork.delete(turn));
    });
  }
}

/** What has no cluster's id to go by: each node that is used alone has an id of its own, and a Membership has none. */
class AcrossClusters {
  /** The names of the nodes whose `Cluster` has had its Membership deleted. */
  readonly clusterNodes = new Set<string>();
  /** In a preview, what each cluster's resources have said so far that they will do. By the component's name. */
  readonly previews = new Map<string, { outlook: Outlook; effects: Effect[] }>();
  readonly #departures = new Map<string, LimitFunction>();

  /** Lets the servers that have this token leave one by one. */
  departuresBy(token: string): LimitFunction {
    const turns = this.#departures.get(token) ?? pLimit(1);
    this.#departures.set(token, turns);
    return turns;
  }
}

let shared = new AcrossClusters();

export const acrossClusters = (): AcrossClusters => shared;

/** Pulumi starts a provider process for each run, and another for the refresh before an `up`, so these last for one. */
const runs = new Map<string, ClusterRun>();

export function runOf({ cluster }: { cluster: string }): ClusterRun {
  const run = runs.get(cluster) ?? new ClusterRun();
  runs.set(cluster, run);
  return run;
}

/** Forgets all that was decided, as the end of the process does. */
export function endRuns(): void {
  runs.clear();
  shared = new AcrossClusters();
}

/** Whether this `up` is known to have taken the node off the list. */
export function isUnlisted(node: Target): boolean {
  const { listedNodes } = runOf(node);
  return listedNodes !== undefined && !listedNodes.includes(node.name);
}

/** Whether the machine is declared gone for good. A host tells apart two clusters' nodes of one name. */
export function isLost(node: Target): boolean {
  const declared = (process.env.K3S_LOST_NODES ?? "").split(/[\s,]+/);
  return [...runOf(node).lostNodes, ...declared].includes(node.name) || declared.includes(node.ssh.host);
}
