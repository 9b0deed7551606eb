// Finding a server whose API answers.
import { compareReleases } from "../../../config/version";
import { Failure } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { claimMemo, claimOf } from "../../host/claim/claim";
import { k3sStateOf } from "../../host/k3s/state";
import { Api, kubeletKubeconfig } from "../../kubernetes/api";
import type { KubeNode } from "../../kubernetes/objects";
import { isReady, isServerNode, releaseOf } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import { connect, connectIfThere } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import type { Peers } from "../peers";
import { runOf } from "../run";

/** A server that answers over SSH and is this cluster's node. Its k3s may be in any state. */
export async function reachServer(server: Target): Promise<Api | undefined> {
  const machine = server.paused ? undefined : await connectIfThere(server);
  const claim = machine && claimMemo.read(await ledgerOf(machine));
  return claim?.cluster === server.cluster && machine ? new Api(machine, claim) : undefined;
}

/** A server whose API is ready just now, if there is one. */
export async function readyServer({ servers }: Pick<Peers, "servers">, except?: string): Promise<Api | undefined> {
  for (const server of servers.filter(({ name }) => name !== except)) {
    const api = await reachServer(server);
    if (api && !(await api.obstacle())) return api;
  }
  return undefined;
}

export function serverReleases(nodes: KubeNode[]): string[] {
  return nodes.filter(isServerNode).flatMap((node) => releaseOf(node) ?? []);
}

/** Of the servers that are Ready, since a dead one's Node keeps its last release. Absent while no API answers. */
export async function oldestServerRelease(peers: Peers): Promise<string | undefined> {
  const nodes = (await (await readyServer(peers))?.nodesWithRole("control-plane")) ?? [];
  return serverReleases(nodes.filter(isReady)).sort(compareReleases)[0];
}

export const START_AGAIN =
  "Bring it back from a snapshot with `k3s-pulumi restore`, or start over with `pulumi destroy` and `pulumi up`.";

function adviceWithoutApi({ etcd, servers }: Peers, withoutData: string[]): string {
  const advice =
    "Start the servers, or run `pulumi up --refresh` to have them started. " +
    "If you are removing a node or changing a mount, put that edit back until they run.";
  if (servers.some(({ paused }) => paused)) return `${advice} If a paused server is needed, remove its \`paused\`.`;
  if (!etcd || withoutData.length === 0) return advice;
  return `${advice}\nThere is no data on ${withoutData.join(", ")}. If half of etcd's members have lost theirs, the cluster cannot start. ${START_AGAIN}`;
}

/** For an agent that does not start, whose own log says only that it is waiting. */
export async function adviceIfNoApi(peers: Peers): Promise<string[]> {
  if (peers.alone || (await readyServer(peers))) return [];
  const paused = peers.servers.filter((server) => server.paused).map(({ name }) => `, and ${name} is paused`);
  return [`No server's API is ready${paused.join("")}. ${adviceWithoutApi(peers, [])}`];
}

async function search(peers: Peers, except: string | undefined): Promise<Api> {
  if (peers.loneAgent) {
    const machine = await connect(peers.loneAgent);
    return new Api(machine, await claimOf(machine), kubeletKubeconfig(peers.dataDir));
  }
  const servers = peers.servers.filter((server) => server.name !== except);
  let found: Api | undefined;
  let withoutData: string[] = [];
  const explain = (): string => adviceWithoutApi(peers, except ? [except, ...withoutData] : withoutData);
  await waitUntil(
    { node: except ?? "cluster", what: "a server's API", seconds: peers.startTimeout, explain },
    async () => {
      const obstacles: string[] = [];
      withoutData = [];
      for (const server of servers) {
        const api = await reachServer(server);
        const obstacle = api
          ? await api.obstacle()
          : `${server.name} ${server.paused ? "is paused" : "does not answer"}`;
        if (!obstacle) return void (found = api);
        obstacles.push(obstacle);
        const state = api && (await k3sStateOf(api.machine, "server", peers.dataDir));
        const mayHoldCluster =
          !state || state.unit.running || state.data !== undefined || (!peers.etcd && state.unit.exists);
        if (!mayHoldCluster) withoutData.push(server.name);
      }
      if (withoutData.length < servers.length) return obstacles.join("; ");
      throw new Failure(
        `No listed server holds the cluster's data any more, and a new cluster is not initialized in its place. ` +
          `If a server that has it was taken off k3s:nodes, list it again. ${START_AGAIN}`,
      );
    },
  );
  return found as Api;
}

/** A server whose API is ready, waiting for one if need be. Nodes that ask together share one search. */
export function findApi(peers: Peers, { except }: { except?: string } = {}): Promise<Api> {
  const excluded = peers.servers.some((server) => server.name === except) ? except : undefined;
  const { apiSearches } = runOf(peers);
  const api = apiSearches.get(excluded) ?? search(peers, excluded).finally(() => apiSearches.delete(excluded));
  apiSearches.set(excluded, api);
  return api;
}
