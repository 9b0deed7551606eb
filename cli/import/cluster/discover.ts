// From one SSH login to every node of its cluster.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { promisify } from "node:util";
import { canonicalHost } from "../../../config/addresses";
import { localPath } from "../../../config/local-path";
import { parseDestination } from "../../../config/sections/ssh";
import { Failure, messageOf } from "../../../providers/common/report";
import type { KubeNode } from "../../../providers/kubernetes/objects";
import { addressesOf } from "../../../providers/procedures/adoption/live";
import type { NodeReading } from "../../../providers/procedures/adoption/reading";
import { readCluster, readNode } from "../../../providers/procedures/adoption/reading";
import { RefusedByJumpHost, Unreachable } from "../../../providers/ssh/login-errors";
import type { Machine } from "../../../providers/ssh/machine";
import { connect } from "../../../providers/ssh/pool";
import { sh } from "../../../providers/ssh/shell";
import { asOperator, sshCommand } from "../../../providers/ssh/ssh-command";
import type { Login } from "../../../providers/ssh/target";
import type { FoundCluster, FoundNode } from "./describe";

export interface Entrance {
  /** The server that the user named. */
  login: Login;
  /** The same login for a host that the user's ssh config does not know. */
  shared: Omit<Login, "host">;
}

/** What ssh would use for a login, by its own lower-case names. It connects to nothing. */
async function sshSettings(login: Login): Promise<(name: string) => string[]> {
  const { options, discard } = sshCommand(login);
  const { stdout } = await promisify(execFile)("ssh", [...options, "-G", "--", login.host]).finally(discard);
  return (name) => [...stdout.matchAll(new RegExp(`^${name} (.+)$`, "gm"))].map(([, value = ""]) => value);
}

/** An alias may give a user, a port, a key and a jump host, which the other nodes' addresses would not get. */
export async function entranceOf(destination: string, given: Omit<Login, "host">): Promise<Entrance> {
  const parsed = parseDestination(destination);
  if (!parsed) throw new Error(`--from ${destination} is not an address, a host name, an ssh alias or user@host:port`);
  const proxyJump = given.proxyJump ?? (process.env.K3S_SSH_PROXY_JUMP || undefined);
  const login = asOperator({ ...given, ...parsed, proxyJump });
  const [named, unnamed] = await Promise.all([sshSettings(login), sshSettings({ host: "host.invalid" })]);
  const ownTo = (name: string): string[] => named(name).filter((value) => !unnamed(name).includes(value));
  const { host, ...typed } = login;
  const shared = {
    ...typed,
    user: typed.user ?? ownTo("user")[0],
    port: typed.port ?? ownTo("port").map(Number)[0],
    privateKeyFile: typed.privateKeyFile ?? ownTo("identityfile").find((path) => existsSync(localPath(path))),
    proxyJump: typed.proxyJump ?? ownTo("proxyjump")[0],
  };
  return { login, shared };
}

function asJumpHost({ host, user, port, proxyJump }: Login): string {
  const hop = `${user ? `${user}@` : ""}${isIPv6(host) ? `[${host}]` : host}${port ? `:${port}` : ""}`;
  return proxyJump ? `${proxyJump},${hop}` : hop;
}

/** The ways to try, in order. A port other than 22 may be one that a router forwards to that server alone. */
export function routesTo(node: KubeNode, { login, shared }: Entrance): Login[] {
  const ports = shared.port && shared.port !== 22 ? [shared.port, undefined] : [shared.port];
  const at = (hosts: string[], proxyJump?: string): Login[] =>
    hosts.flatMap((host) => ports.map((port) => ({ ...shared, host, port, proxyJump })));
  const [internal, external] = [addressesOf(node, "InternalIP"), addressesOf(node, "ExternalIP")];
  const direct = [...new Set([...internal.slice(0, 1), ...external.slice(0, 1)])];
  return [...at(direct, shared.proxyJump), ...at(direct.slice(0, 1), asJumpHost(login))];
}

/** The first lines of a login's error have the cause. The rest is advice for a stack that exists. */
function causeOf(error: unknown): string {
  const [step = "", ...rest] = messageOf(error).split("\n");
  const said = rest.findLast((line) => line.startsWith("  "));
  return [step.replace(/^\S+: /, ""), said?.trim()].filter(Boolean).join(" ");
}

/** At a Node's address, the user's own network may have a stranger, who must not get the password. The server can tell. */
async function guardPassword(server: Machine, login: Login): Promise<Login> {
  if (!login.password) return login;
  const scan = sh`ssh-keyscan -p ${login.port ?? 22} -- ${login.host}`;
  const [, hostKey] = /^[^#\s]+ (\S+ \S+)$/m.exec(await server.ask("asking for a node's host key", scan)) ?? [];
  if (hostKey) return { ...login, hostKey };
  throw new Unreachable(
    `${server.name}: the password was not sent, since ssh-keyscan on ${server.name} finds no host key at ${login.host}`,
  );
}

async function reach(
  server: Machine,
  node: KubeNode,
  routes: Login[],
  authority: string | undefined,
): Promise<FoundNode> {
  const { name } = node.metadata;
  const causes: { text: string; hasAnswered: boolean }[] = [];
  for (const login of routes) {
    try {
      const reading = await readNode(await connect({ name, ssh: await guardPassword(server, login) }));
      // A private address may be another machine's on the user's own network.
      if (reading?.nodeName === name && reading.authority === authority) return { node, login, reading };
      const what = reading ? "is not this Node" : "has no k3s that systemd or OpenRC runs";
      causes.push({ text: `the machine at ${login.host} ${what}`, hasAnswered: true });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      causes.push({
        text: causeOf(error),
        hasAnswered: !(error instanceof Unreachable || error instanceof RefusedByJumpHost),
      });
    }
  }
  const cause = causes.findLast(({ hasAnswered }) => hasAnswered) ?? causes[0];
  return { node, login: routes[0] ?? { host: name }, obstacle: cause?.text ?? "its Node has no address" };
}

function requireServer(host: string, reading: NodeReading | undefined): NodeReading {
  if (!reading) throw new Error(`${host} has no k3s that systemd or OpenRC runs. Name one of the cluster's servers.`);
  if (reading.role === "server") return reading;
  const joinsBy = reading.flags.server ? `, such as the one at ${reading.flags.server.join()}` : "";
  throw new Error(`${host} is an agent. Name one of the cluster's servers${joinsBy}.`);
}

export async function discover(entrance: Entrance): Promise<FoundCluster> {
  const { login } = entrance;
  const machine = await connect({ name: login.host, ssh: login }).catch((error) => {
    const advice =
      "Check that `ssh` logs in there. --key, --jump, --become, K3S_SSH_PASSWORD and K3S_SUDO_PASSWORD give the rest of a login.";
    throw new Error(`${causeOf(error)}\n${advice}`);
  });
  const reading = requireServer(login.host, await readNode(machine));
  const { nodes, workloads } = await readCluster(machine, reading);

  const find = async (node: KubeNode): Promise<FoundNode> => {
    const routes = routesTo(node, entrance);
    if (node.metadata.name !== reading.nodeName) return reach(machine, node, routes, reading.authority);
    const own = node.status.addresses.map(({ address }) => canonicalHost(address));
    const named = { node, login: { ...entrance.shared, host: login.host }, reading };
    if (own.includes(canonicalHost(machine.connection.arrivedAt))) return named;
    // The user may have named a virtual IP, which does not stay with one server.
    const direct = await reach(machine, node, routes.slice(0, 1), reading.authority);
    return direct.reading ? direct : named;
  };
  if (!nodes.some(({ metadata }) => metadata.name === reading.nodeName))
    throw new Error(
      `${login.host} has no Node named ${reading.nodeName}. A server with disable-agent cannot be adopted.`,
    );
  return { first: reading.nodeName, nodes: await Promise.all(nodes.map(find)), workloads };
}
