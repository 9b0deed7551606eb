// The gate after the nodes: new ones must be Ready, and only then do the unlisted ones leave.
// Leaving is part of this update and not of a node's delete, so `destroy` never drains and never skips it.
import * as z from "zod";
import { httpsUrl } from "../../config/addresses";
import { writeJoin } from "../k3s/installation";
import { joinMemo, standingOf } from "../k3s/standing";
import { ledgerOf } from "../ledger/ledger";
import { defineProvider, isKnown } from "../lifecycle";
import { connectIfThere } from "../remote/pool";
import type { Target } from "../remote/target";
import { target } from "../remote/target";
import { allReported, progress } from "../report";
import { isRestoring } from "../restore-request";
import { waitUntil } from "../wait";
import { findApi } from "./api";
import { reachLeaver } from "./departures";
import { nodeObstacle } from "./health";
import type { Peers } from "./peers";
import { peers } from "./peers";
import { inLeavingOrder } from "./quorum";
import type { Leaver } from "./retire";
import { leaver, retire } from "./retire";
import { known } from "./roster";

const inputs = z.object({
  members: z.array(z.string()),
  __peers: peers.optional(),
  __known: known.default({}),
  __leaving: z.array(leaver).default([]),
  __nodes: z.array(target).default([]),
});

/** The servers' URLs, and the nodes that this has seen out of the cluster. */
const results = z.object({ servers: z.array(z.string()), left: z.array(z.string()) });

export type MembershipInputs = z.output<typeof inputs>;
type Results = z.output<typeof results>;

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
}

/** One at a time, agents first, and of the servers those that are down. */
async function retireAll(all: Peers, staying: Peers, leaving: Leaver[]): Promise<void> {
  const reached = await allReported(
    leaving.map(async (one) => {
      const machine = await reachLeaver(one);
      const healthy =
        one.role === "server" &&
        machine !== undefined &&
        (await standingOf(machine, "server", all.dataDir)).unit.running;
      return { ...one, machine, healthy };
    }),
  );
  for (const one of inLeavingOrder(reached)) await retire(await findApi(staying), all, one, one.machine);
}

/** No node may be left pointing at a server that is gone, and no server with `cluster-init` once it has company. */
async function repoint(node: Target, servers: string[], own: string): Promise<void> {
  const machine = node.paused ? undefined : await connectIfThere(node);
  const join = machine && joinMemo.read(await ledgerOf(machine));
  if (!machine || !join || Object.keys(join).length === 0) return;
  const other = servers.find((url) => url !== own);
  if ("server" in join && servers.includes(join.server)) return;
  await writeJoin(machine, node, other ? { server: other } : { "cluster-init": true });
}

export const membershipProvider = defineProvider<MembershipInputs, Results>({
  inputs,
  results,

  // A node can join and be unlisted again without this having run in between.
  outdated: (state, { __leaving = [] }) =>
    isKnown(__leaving) && (__leaving as Leaver[]).some(({ node }) => !(state as Results).left.includes(node.name)),

  async apply({ members, __peers, __known, __leaving, __nodes }, previous) {
    const all = __peers as Peers;
    const staying = {
      ...all,
      servers: all.servers.filter(({ name }) => !__leaving.some(({ node }) => node.name === name)),
    };
    const added = members.filter((name) => isRestoring(all.servers) || !previous?.members.includes(name));
    await awaitReady(
      staying,
      added.map((name) => __known[name]?.nodeName ?? name),
    );
    await retireAll(all, staying, __leaving);

    const urlOf = (name: string): string => httpsUrl(__known[name]?.addresses[0] ?? "", all.apiPort);
    const servers = staying.servers.filter(({ name }) => name in __known).map(({ name }) => urlOf(name));
    const oneIsGone = previous?.servers.some((url) => !servers.includes(url));
    const concerned = __nodes.filter(({ name }) => oneIsGone || added.includes(name) || servers.includes(urlOf(name)));
    await allReported(concerned.map((node) => repoint(node, servers, urlOf(node.name))));
    return { servers, left: __leaving.map(({ node }) => node.name) };
  },
});
