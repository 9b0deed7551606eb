// Named conditions of nodes and of etcd, and waiting for them.
import type { Role } from "../../../config/flags";
import { Failure, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { claimOf } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { k3sStateOf } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { Api } from "../../kubernetes/api";
import { isInMaintenance } from "../../kubernetes/maintenance";
import type { KubeNode } from "../../kubernetes/objects";
import { conditionOf, isReady } from "../../kubernetes/objects";
import type { Voter } from "../../kubernetes/quorum";
import { hasQuorum } from "../../kubernetes/quorum";
import type { Machine } from "../../ssh/machine";
import type { Peers } from "../peers";
import { runOf } from "../run";
import { findApi, reachServer, readyServer } from "./servers";

export interface Expectation {
  role: Role;
  version?: string;
  ready?: boolean;
  /** The kubelet's last report before a restart. Until there is a newer one, Ready is old news. */
  oldHeartbeat?: string | null;
  /** When k3s was restarted, by the node's clock. */
  since?: number;
  explain?: () => Promise<string>;
}

export function nodeObstacle(
  node: KubeNode | undefined,
  { version, ready, oldHeartbeat }: Partial<Expectation>,
): string | undefined {
  if (!node) return "its Node does not exist yet";
  const [running, report] = [node.status.nodeInfo?.kubeletVersion, conditionOf(node, "Ready")];
  if (version && running !== version) return `it reports ${running}, not ${version}`;
  if (oldHeartbeat && report?.lastHeartbeatTime === oldHeartbeat)
    return "its kubelet has not reported since the restart";
  return ready && !isReady(node) ? `it is not Ready (${report?.message ?? "no reason given"})` : undefined;
}

async function memberObstacle(api: Api): Promise<string | undefined> {
  const member = (await api.members()).find(({ nodeName }) => nodeName === api.claim.nodeName);
  return member && !member.isLearner ? undefined : "it is not a voting member of etcd yet";
}

/** Some kubelets send no status after a restart when nothing in it has changed, but all renew their lease. */
async function renewedLease(api: Api, nodeName: string, since = Infinity): Promise<boolean> {
  const path = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${nodeName}`;
  const { stdout } = await api.attempt("reading the lease", ["get", "--raw", path]);
  return Date.parse(/"renewTime":\s*"([^"]+)"/.exec(stdout)?.[1] ?? "") > since;
}

/** Waits until a node is as expected, and a server also until its own API and etcd member are. */
export async function awaitNode(machine: Machine, peers: Peers, expected: Expectation): Promise<void> {
  const claim = await claimOf(machine);
  const isServer = expected.role === "server";
  const api = isServer ? new Api(machine, claim) : await findApi(peers);
  const wait = {
    node: machine.name,
    what: "the node to be healthy",
    seconds: peers.startTimeout,
    explain: expected.explain,
  };
  await waitUntil(wait, async () => {
    const ofApi = isServer && (await api.obstacle());
    if (ofApi) return ofApi;
    const [ofMember, node] = await Promise.all([
      isServer && peers.etcd && memberObstacle(api),
      api.node(claim.nodeName),
    ]);
    if (ofMember) return ofMember;
    const onlySilent = nodeObstacle(node, expected) && !nodeObstacle(node, { ...expected, oldHeartbeat: undefined });
    return onlySilent && (await renewedLease(api, claim.nodeName, expected.since))
      ? undefined
      : nodeObstacle(node, expected);
  });
}

const AWAITS_CLOUD_CONTROLLER = "node.cloudprovider.kubernetes.io/uninitialized";

/** An agent may hold back its "up" until its Node is initialized and Ready, which can take addons that come after it. */
export async function awaitsAddon(agent: Machine, peers: Peers): Promise<boolean> {
  const node = await (await readyServer(peers))?.node((await claimOf(agent)).nodeName);
  if (!node) return false;
  return node.spec.taints.some(({ key }) => key === AWAITS_CLOUD_CONTROLLER) || (!peers.bundledCni && !isReady(node));
}

/** A k3s that once started without its config file has left a second Node, under the machine's host name. */
function unreadyMachines(nodes: KubeNode[]): KubeNode[] {
  const addressOf = ({ status }: KubeNode): string | undefined =>
    status.addresses.find(({ type }) => type === "InternalIP")?.address;
  const inUse = new Set(nodes.filter(isReady).flatMap((node) => addressOf(node) ?? []));
  return nodes.filter((node) => !isReady(node) && !inUse.has(addressOf(node) ?? ""));
}

export async function awaitAllReady(peers: Peers, self: Machine): Promise<void> {
  const explain = (): string =>
    "Nothing was upgraded. Bring those nodes back on the old version, or pause or remove them.";
  await waitUntil(
    { node: self.name, what: "a healthy cluster", seconds: Math.min(60, peers.startTimeout), explain },
    async () => {
      const unready = unreadyMachines(await (await findApi(peers)).nodes()).filter(
        ({ metadata }) => !peers.pausedNodes.includes(metadata.name) && !peers.leavingAgents?.includes(metadata.name),
      );
      return unready.length > 0 ? `not Ready: ${unready.map(({ metadata }) => metadata.name).join(", ")}` : undefined;
    },
  );
}

/** The stack file may say etcd before the server has migrated from SQLite. */
export async function runsEtcd({ machine }: Api, { etcd, dataDir }: Peers): Promise<boolean> {
  return etcd && (await k3sStateOf(machine, "server", dataDir)).data === "etcd";
}

export interface MemberHealth extends Voter {
  /** Absent for a member that no listed server answers for. */
  name?: string;
  paused?: boolean;
}

/** etcd's members. Each is asked itself where it can be, since its Node's condition lags. */
export async function memberHealth(api: Api, peers: Peers): Promise<MemberHealth[]> {
  const [members, servers] = await Promise.all([api.members(), Promise.all(peers.servers.map(reachServer))]);
  // A server that has been paused from the start may have a Node of any name.
  const silent = peers.servers.filter((_, index) => !servers[index]);
  const onlyPausedAreSilent = silent.length > 0 && silent.every(({ paused }) => paused);
  return Promise.all(
    members
      .filter((member) => !member.isLearner)
      .map(async ({ nodeName }) => {
        const server = servers.find((candidate) => candidate?.claim.nodeName === nodeName);
        if (server) {
          const { name } = server.machine;
          return { nodeName, name, healthy: !(await server.obstacle()) && !runOf(peers).recovering.has(name) };
        }
        // The Node of a server that has just died is still Ready, so only a paused one is taken at its word.
        if (!onlyPausedAreSilent && !peers.pausedNodes.includes(nodeName)) return { nodeName, healthy: false };
        const node = await api.node(nodeName);
        const maySwitchOff =
          !node || isInMaintenance(node) || Object.values(peers.maintenance ?? {}).includes(nodeName);
        const votes = isReady(node) && conditionOf(node, "EtcdIsVoter")?.status === "True";
        return { nodeName, paused: true, healthy: votes && !maySwitchOff };
      }),
  );
}

/** Without quorum no server gets through its start, so those that are stopped must start together. */
export async function startStoppedServers(peers: Peers, self: Machine): Promise<void> {
  const start = async (api: Api | undefined): Promise<void> => {
    const state = api && (await k3sStateOf(api.machine, "server", peers.dataDir));
    if (!api || state?.data !== "etcd" || state.unit.active || !state.unit.enabled) return;
    progress(api.machine.name, "starting k3s, for etcd's quorum");
    await api.machine.attempt("starting k3s", servicesOf(api.machine.facts).start(serviceOf("server")));
  };
  await Promise.all(
    peers.servers.filter(({ name }) => name !== self.name).map((server) => reachServer(server).then(start)),
  );
}

export function maintenanceRefusal(name: string, held: string): string {
  return (
    `${name}: no server is restarted or added while ${held} is in maintenance, because that counts as the one server that is down. ` +
    `Remove \`maintenance\` from ${held}, or postpone this change.`
  );
}

/** A server that was wiped stays a member until it joins again, and its turn for that may come after the one that waits. */
async function adviceOnWiped(down: MemberHealth[], { servers, dataDir }: Peers): Promise<string[]> {
  const advice: string[] = [];
  for (const server of servers) {
    const isDown = down.some(({ name }) => name === server.name);
    const api = isDown ? await reachServer(server) : undefined;
    if (!api || (await k3sStateOf(api.machine, "server", dataDir)).data) continue;
    const command = `k3s kubectl delete node ${api.claim.nodeName}`;
    advice.push(
      `${server.name} has lost its data, and is still a member. To let it join anew, run \`${command}\` on a server.`,
    );
  }
  return advice;
}

/** Waits until every other member is up. With a paused server down, it is enough that quorum holds without `self`. */
export async function awaitOtherServers(peers: Peers, self: Machine): Promise<void> {
  const held = peers.servers.find(({ name }) => peers.maintenance?.[name]);
  if (held) throw new Failure(maintenanceRefusal(self.name, held.name));
  if (!peers.etcd) return;
  const { nodeName } = await claimOf(self);
  const paused = peers.servers.filter((server) => server.paused).length;
  let down: MemberHealth[] = [];
  const advice =
    "This node was not changed. Run `pulumi up --refresh` to start stopped servers, or remove a dead one with k3s:removal.lost. " +
    "A member of etcd that is not in k3s:nodes counts as down: list it again. " +
    "If you are changing a mount, put that edit back until they run.";
  const explain = async (): Promise<string> => [advice, ...(await adviceOnWiped(down, peers))].join("\n");
  await waitUntil(
    { node: self.name, what: "the other servers to be healthy", seconds: peers.startTimeout, explain },
    async () => {
      runOf(peers).stopIfHalted(self.name);
      const api = await findApi(peers);
      if (!(await runsEtcd(api, peers))) return undefined;
      const members = await memberHealth(api, peers);
      down = members.filter((member) => !member.healthy && member.nodeName !== nodeName);
      if (down.length === 0) return undefined;
      const names = down.map((member) => member.name ?? member.nodeName).join(", ");
      if (down.length > paused || down.some((member) => !member.paused)) return `${names} is down`;
      if (hasQuorum(members.map((member) => ({ ...member, healthy: member.healthy && member.nodeName !== nodeName }))))
        return undefined;
      throw new Failure(
        `${self.name}: with ${names} paused and down, stopping it would make etcd lose quorum. Bring that server back, or remove it.`,
      );
    },
  );
}
