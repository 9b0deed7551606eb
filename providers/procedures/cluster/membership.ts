// After the nodes: new ones must be Ready, and only then do the unlisted ones leave.
import { httpsUrl } from "../../../config/addresses";
import { allReported, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { claimOf } from "../../host/claim/claim";
import { restartService } from "../../host/k3s/service";
import { joinMemo, k3sStateOf } from "../../host/k3s/state";
import { askOwnNode } from "../../kubernetes/api";
import { inLeavingOrder } from "../../kubernetes/quorum";
import { ledgerOf } from "../../ledger/ledger";
import { unlessUnreachable } from "../../ssh/login-errors";
import type { Machine } from "../../ssh/machine";
import { connectIfThere } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { writeJoin } from "../join-file";
import type { Peers } from "../peers";
import { isRestoring } from "../restore-request";
import { nodeObstacle } from "../rollout/health";
import type { Leaver } from "../rollout/leave";
import { leaveCluster } from "../rollout/leave";
import { findApi } from "../rollout/servers";
import { warnOfPackaged } from "../verify/addons";
import { reachLeaver } from "./departures";
import type { RosterResults } from "./roster";

async function awaitReady(cluster: Peers, nodeNames: string[]): Promise<void> {
  if (nodeNames.length === 0) return;
  const api = await findApi(cluster);
  const explain = (): string =>
    "A node is Ready once its CNI runs. Look at `kubectl describe node`, then run `pulumi up` again.";
  await waitUntil(
    { node: "cluster", what: "the nodes to be Ready", seconds: cluster.startTimeout, explain },
    async () => {
      const nodes = new Map((await api.nodes()).map((node) => [node.metadata.name, node]));
      const waiting = nodeNames.flatMap((name) => {
        const obstacle = nodeObstacle(nodes.get(name), { ready: true });
        return obstacle ? [`${name}: ${obstacle}`] : [];
      });
      return waiting.join("\n") || undefined;
    },
  );
  progress("cluster", `${nodeNames.length} node${nodeNames.length > 1 ? "s are" : " is"} Ready`);
  await warnOfPackaged(api);
}

/** One at a time, agents first, and of the servers those that are down. */
async function removeNodes(all: Peers, staying: Peers, leaving: Leaver[]): Promise<void> {
  const reached = await allReported(
    leaving.map(async (one) => {
      const machine = await reachLeaver(one);
      const healthy =
        one.role === "server" &&
        machine !== undefined &&
        (await k3sStateOf(machine, "server", all.dataDir)).unit.running;
      return { ...one, machine, healthy };
    }),
  );
  for (const one of inLeavingOrder(reached)) await leaveCluster(await findApi(staying), all, one, one.machine);
}

/** An agent learns of new servers by itself, unless the old ones have gone before it could. */
async function isCutOffAgent(machine: Machine, { dataDir }: Peers): Promise<boolean> {
  const { unit } = await k3sStateOf(machine, "agent", dataDir);
  // One that has rebooted since is still trying to start.
  if (!unit.running) return unit.active;
  const { nodeName } = await claimOf(machine);
  const wait = { node: machine.name, what: "it to find a server", seconds: 15 };
  const obstacle = async (): Promise<string | undefined> =>
    (await askOwnNode(machine, nodeName, dataDir)) ? undefined : "it has none";
  return waitUntil(wait, obstacle).then(() => false, unlessUnreachable(true));
}

/** No node may be left pointing at a server that is gone, and no server with `cluster-init` once it has company. */
async function repoint(node: Target, peers: Peers, servers: string[], own: string): Promise<void> {
  const machine = node.paused ? undefined : await connectIfThere(node);
  const join = machine && joinMemo.read(await ledgerOf(machine));
  if (!machine || !join || Object.keys(join).length === 0) return;
  const other = servers.find((url) => url !== own);
  if ("server" in join && servers.includes(join.server)) return;
  const isCutOff = await isCutOffAgent(machine, peers);
  await writeJoin(machine, node, other ? { server: other } : { "cluster-init": true });
  if (!isCutOff) return;
  progress(node.name, "restarting k3s, which knows none of the servers that are left");
  await restartService(machine, "agent", peers.startTimeout);
}

interface Members {
  peers: Peers;
  known: RosterResults["known"];
  leaving: Leaver[];
  nodes: Target[];
}

/** Gives the URLs of the servers that stay. `previous` is from the last time that this finished. */
export async function settleMembership(
  members: string[],
  { peers, known, leaving, nodes }: Members,
  previous?: { members: string[]; servers: string[] },
): Promise<string[]> {
  const isLeaving = (name: string): boolean => leaving.some(({ node }) => node.name === name);
  const staying = { ...peers, servers: peers.servers.filter(({ name }) => !isLeaving(name)) };
  const added = members.filter((name) => isRestoring(peers.servers) || !previous?.members.includes(name));
  const addedNodes = added.map((name) => known[name]?.nodeName ?? name);
  await awaitReady(staying, addedNodes);
  await removeNodes(peers, staying, leaving);

  const urlOf = (name: string): string => httpsUrl(known[name]?.addresses[0] ?? "", peers.apiPort);
  const servers = staying.servers.filter(({ name }) => name in known).map(({ name }) => urlOf(name));
  const oneIsGone = previous?.servers.some((url) => !servers.includes(url));
  const concerned = nodes.filter(({ name }) => oneIsGone || added.includes(name) || servers.includes(urlOf(name)));
  await allReported(concerned.map((node) => repoint(node, peers, servers, urlOf(node.name))));
  return servers;
}
