// An agent's life: find a server that takes its token and password, register, and stay in touch.
import { passwordOf } from "./disk";
import { register, renewLease, UNINITIALIZED } from "./kubelet";
import { Exit } from "./log";
import type { K3sProcess, Life } from "./process";
import { ROUND_MS } from "./process";

const cacheOf = ({ dataDir }: K3sProcess): string => `${dataDir}/agent/etc/k3s-agent-load-balancer.json`;

/** The configured server and those that it has heard of since. Changing `server` discards the latter. */
function knownServers(agent: K3sProcess): string[] {
  const url = agent.flags.one("server");
  if (!url) return [];
  const cached = JSON.parse(agent.host.files.readIfThere(cacheOf(agent)) ?? "[]") as string[];
  return cached[0] === url ? cached : [url];
}

/** The server that the agent's balancer leads to. */
export function balancedServer(agent: K3sProcess): K3sProcess | undefined {
  const listening = knownServers(agent)
    .flatMap((url) => agent.network.serverAt(url, agent.host) ?? [])
    .filter(({ identity }) => identity === (agent.identity ?? identity));
  return listening.find(({ isServing }) => isServing) ?? listening[0];
}

function learnServers(agent: K3sProcess, { datastore }: K3sProcess): void {
  const servers = datastore ? agent.network.serversOf(datastore) : [];
  const urls = servers.map(
    ({ address, port }) => `https://${address.includes(":") ? `[${address}]` : address}:${port}`,
  );
  const known = knownServers(agent);
  if (urls.some((url) => !known.includes(url)))
    agent.host.files.put(cacheOf(agent), JSON.stringify([...new Set([...known, ...urls])]));
}

function refusal(agent: K3sProcess, server: K3sProcess | undefined): string | undefined {
  if (!server?.datastore) return "failed to get CA certs: connection refused";
  if (server.token !== passwordOf(agent.flags.one("token") ?? ""))
    return "failed to retrieve configuration from server: not authorized";
  if (!server.isServing) return "failed to retrieve configuration from server: apiserver not ready";
  const password = (server.datastore.objects.passwords[agent.nodeName] ??= agent.nodePassword);
  if (password === agent.nodePassword) return undefined;
  return "Node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' may not match";
}

export function* runAgent(agent: K3sProcess): Life {
  for (const name of ["token", "server"]) if (!agent.flags.one(name)) throw new Exit(`Error: --${name} is required`);
  yield* agent.retry("Waiting to retrieve agent configuration; server is not ready", () =>
    refusal(agent, balancedServer(agent)),
  );
  for (; ; yield ROUND_MS) agentRound(agent);
}

export function agentRound(agent: K3sProcess): void {
  const server = balancedServer(agent);
  if (!server?.isServing || !server.datastore) return;
  learnServers(agent, server);
  if (agent.up) return renewLease(agent, server.datastore);
  Object.assign(agent, { identity: server.identity, settings: server.settings });
  register(agent, server.datastore);
  // Its network policy controller waits for the cloud controller.
  const { taints = [] } = server.datastore.objects.nodes[agent.nodeName].spec;
  if (!taints.some(({ key }) => key === UNINITIALIZED)) agent.reportUp();
}
