// Taking nodes out of service for as long as the stack file says, and putting them back. No node in maintenance is logged in to.
import * as z from "zod";
import { Failure, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { drain } from "../../kubernetes/drain";
import { beginMaintenance, endMaintenance, isHeld, isInMaintenance } from "../../kubernetes/maintenance";
import { isReady } from "../../kubernetes/objects";
import { hasQuorum } from "../../kubernetes/quorum";
import { target } from "../../ssh/target";
import { withLock } from "../lock";
import type { Peers } from "../peers";
import { memberHealth, runsEtcd } from "../rollout/health";
import { findApi, readyServer } from "../rollout/servers";
import { runOf } from "../run";

/** What a refresh needs to look at the cordons. */
export const held = z.object({ nodes: z.record(z.string(), z.string()), servers: z.array(target) });

type Held = z.output<typeof held>;

async function awaitQuorumWithout(name: string, peers: Peers): Promise<void> {
  if (!(await runsEtcd(await findApi(peers), peers))) return;
  const explain = (): string =>
    `${name} was not drained, and must stay on. Remove its \`maintenance\`, or bring the other servers back.`;
  const wait = { node: name, what: "etcd to keep its quorum without it", seconds: peers.startTimeout, explain };
  await waitUntil(wait, async () => {
    const members = await memberHealth(await findApi(peers), peers);
    const down = members.filter(({ healthy, nodeName }) => !healthy && nodeName !== peers.maintenance?.[name]);
    if (hasQuorum(members) && down.every(({ paused }) => paused)) return undefined;
    if (down.length === 0) throw new Failure(`${name}: etcd would lose its quorum without it. ${explain()}`);
    return `${down.map((member) => member.name ?? member.nodeName).join(", ")} is down`;
  });
}

async function hold(name: string, nodeName: string, peers: Peers): Promise<void> {
  if (peers.servers.some((server) => server.name === name)) await awaitQuorumWithout(name, peers);
  const api = await findApi(peers);
  const node = await api.node(nodeName);
  if (!node) return;
  await beginMaintenance(api, node);
  // Without a kubelet no eviction ever finishes.
  if (!isReady(node)) return progress(name, "is cordoned for maintenance; it is not Ready, so it was not drained");
  progress(name, "draining for maintenance");
  await drain(api, name, nodeName, peers.drain);
  progress(name, "is drained, and may be switched off");
}

/** Those that come back do so first, so that the pods of the others have room. `drained` is from the last run that finished. */
export async function settleMaintenance(known: Peers, names: string[], drained: string[]): Promise<Held | undefined> {
  const api = await findApi(known);
  const nodes = await api.nodes();
  // The Roster has not seen a node that was adopted in maintenance, and has forgotten one whose removal was reverted.
  const wanted = names.flatMap((name): [string, string][] => {
    const nodeName = known.maintenance?.[name] ?? nodes.find(({ metadata }) => metadata.name === name)?.metadata.name;
    if (!nodeName) progress(name, "has no Node of its name, so nothing was drained for maintenance");
    return nodeName ? [[name, nodeName]] : [];
  });
  const peers = { ...known, maintenance: Object.fromEntries(wanted) };
  for (const node of nodes.filter(isInMaintenance)) {
    if (wanted.some(([, nodeName]) => nodeName === node.metadata.name)) continue;
    await endMaintenance(api, node);
    progress(node.metadata.name, "is out of maintenance");
  }
  for (const [name, nodeName] of wanted) {
    const node = nodes.find(({ metadata }) => metadata.name === nodeName);
    if (node && isHeld(node) && drained.includes(name)) continue;
    // Its user is about to switch it off, which a run that is rolling the other nodes would not expect.
    const work = (): Promise<void> => hold(name, nodeName, peers);
    await runOf(peers).haltOnFailure(name, () => withLock(peers, () => findApi(peers), work));
  }
  return wanted.length > 0 ? { nodes: peers.maintenance, servers: peers.servers } : undefined;
}

export async function inspectMaintenance({ nodes, servers }: Held): Promise<string[]> {
  const live = (await (await readyServer({ servers }))?.nodes()) ?? [];
  return Object.entries(nodes)
    .filter(([, nodeName]) => live.some((node) => node.metadata.name === nodeName && !isHeld(node)))
    .map(([name]) => `${name} is in maintenance, but no longer cordoned`);
}
