// What the servers of a cluster in the lab say, and what it does by itself between two steps.
import { setTimeout as sleep } from "node:timers/promises";
import type { MachineSight, Sight } from "../ground";
import type { NodeName } from "../steps";
import type { LabMachine } from "./machine";

type Machines = Map<NodeName, LabMachine>;

/** Through the running program, because its file may have been deleted. */
const KUBECTL = `HOME=/proc/none "/proc/$(systemctl show -p MainPID --value k3s)/exe" kubectl --request-timeout=5s`;

const SILENT = {
  status: { conditions: [{ type: "Ready", status: "Unknown", message: "Kubelet stopped posting node status." }] },
};
const REGISTER_SECONDS = 8;

function nodeOf({ metadata, spec, status }) {
  return {
    name: metadata.name,
    ready: status.conditions.some((each) => each.type === "Ready" && each.status === "True"),
    cordoned: Boolean(spec?.unschedulable),
    labels: metadata.labels,
    taints: (spec?.taints ?? []).map(({ key, value = "", effect }) => `${key}=${value}:${effect}`),
  };
}

async function survey(machines: Machines): Promise<{ sight: Sight; server?: LabMachine }> {
  const sights: Record<NodeName, MachineSight> = {};
  for (const [name, machine] of machines) sights[name] = await machine.look();
  for (const [name, server] of machines) {
    const { running, data } = sights[name];
    if (!running || !data) continue;
    const ask = async (path: string) =>
      JSON.parse((await server.console.run(`${KUBECTL} get --raw ${path}`)).stdout || "{}");
    const { items } = await ask("/api/v1/nodes");
    if (!items) continue;
    const { members } = data.kind === "etcd" ? await ask("/db/info") : { members: undefined };
    const names = members?.map((member) => (member.name ?? "").replace(/-[0-9a-f]{8}$/, ""));
    return { sight: { machines: sights, nodes: items.map(nodeOf), members: names }, server };
  }
  return { sight: { machines: sights, nodes: [] } };
}

/** Waits for what is starting, and gives what is then to be seen. */
export async function settle(machines: Machines): Promise<Sight> {
  await Promise.all([...machines.values()].map((machine) => machine.awaitK3s()));
  for (let second = 0; ; second++) {
    const { sight, server } = await survey(machines);
    const isUp = (name: NodeName) => Boolean(sight.machines[name]?.running);
    const isReady = (name: NodeName) => sight.nodes.some((node) => node.name === name && node.ready);
    const isComing = server && [...machines.keys()].some((name) => isUp(name) && !isReady(name));
    if (isComing && second < REGISTER_SECONDS) {
      await sleep(1000);
      continue;
    }
    // The instant k3s has no controller that notices a silent kubelet, so this does its work.
    for (const node of sight.nodes.filter(({ name, ready }) => ready && !isUp(name))) {
      await server.console.output(`${KUBECTL} patch node ${node.name} --type merge -p '${JSON.stringify(SILENT)}'`);
      node.ready = false;
    }
    return sight;
  }
}

/** Counts only the servers that ran both before and after, because the others may have joined or left. */
export async function mostServersDown(machines: Machines, before: Sight, after: Sight): Promise<number> {
  const serves = ({ machines: seen }: Sight, name: NodeName) => seen[name]?.running && seen[name].data;
  const events = [];
  for (const [name, machine] of machines) {
    const outages = await machine.takeOutages();
    if (serves(before, name) && serves(after, name)) events.push(...outages.map((outage) => ({ ...outage, name })));
  }
  const down = new Set<NodeName>();
  let most = 0;
  for (const { name, isUp } of events.sort((a, b) => a.at - b.at)) {
    if (isUp) down.delete(name);
    else down.add(name);
    most = Math.max(most, down.size);
  }
  return most;
}
