// Named conditions of nodes and of etcd, and waiting for them.
import { unitOf } from "../k3s/layout";
import { standingOf } from "../k3s/standing";
import type { Machine } from "../remote/machine";
import { sh } from "../remote/shell";
import { Failure, progress } from "../report";
import { waitUntil } from "../wait";
import { Api, findApi, reachServer } from "./api";
import { claimOf } from "./node-identity";
import type { KubeNode } from "./objects";
import { conditionOf, isReady } from "./objects";
import type { Peers } from "./peers";
import type { Voter } from "./quorum";
import { hasQuorum } from "./quorum";
import { stopIfHalted } from "./turns";

export interface Expectation {
  role: "server" | "agent";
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
    const ofServer = isServer
      ? ((await api.obstacle()) ?? (peers.etcd ? await memberObstacle(api) : undefined))
      : undefined;
    if (ofServer) return ofServer;
    const node = await api.node(claim.nodeName);
    const onlySilent = nodeObstacle(node, expected) && !nodeObstacle(node, { ...expected, oldHeartbeat: undefined });
    return onlySilent && (await renewedLease(api, claim.nodeName, expected.since))
      ? undefined
      : nodeObstacle(node, expected);
  });
}

export async function awaitAllReady(peers: Peers, self: Machine): Promise<void> {
  const explain = (): string =>
    "Nothing was upgraded. Bring those nodes back on the old version, or pause or remove them.";
  await waitUntil(
    { node: self.name, what: "a healthy cluster", seconds: Math.min(60, peers.startTimeout), explain },
    async () => {
      const unready = (await (await findApi(peers)).nodes()).filter(
        (node) => !isReady(node) && !peers.pausedNodes.includes(node.metadata.name),
      );
      return unready.length > 0 ? `not Ready: ${unready.map(({ metadata }) => metadata.name).join(", ")}` : undefined;
    },
  );
}

export interface MemberHealth extends Voter {
  /** Absent for a member that no listed server answers for. */
  name?: string;
}

/** etcd's members. Each is asked itself where it can be, since its Node's condition lags. */
export async function memberHealth(api: Api, peers: Peers): Promise<MemberHealth[]> {
  const [members, servers] = await Promise.all([api.members(), Promise.all(peers.servers.map(reachServer))]);
  return Promise.all(
    members
      .filter((member) => !member.isLearner)
      .map(async ({ nodeName }) => {
        const server = servers.find((candidate) => candidate?.claim.nodeName === nodeName);
        if (server) return { nodeName, name: server.machine.name, healthy: !(await server.obstacle()) };
        const node = await api.node(nodeName);
        const isPaused = peers.servers.some(({ paused }) => paused);
        return { nodeName, healthy: isPaused && isReady(node) && conditionOf(node, "EtcdIsVoter")?.status === "True" };
      }),
  );
}

/** Without quorum no server gets through its start, so those that are stopped must start together. */
export async function startStoppedServers(peers: Peers, self: Machine): Promise<void> {
  const start = async (api: Api | undefined): Promise<void> => {
    const standing = api && (await standingOf(api.machine, "server", peers.dataDir));
    if (!api || standing?.data !== "etcd" || standing.unit.active || !standing.unit.enabled) return;
    progress(api.machine.name, "starting k3s, for etcd's quorum");
    await api.machine.attempt("starting k3s", sh`systemctl start --no-block ${unitOf("server")}`);
  };
  await Promise.all(
    peers.servers.filter(({ name }) => name !== self.name).map((server) => reachServer(server).then(start)),
  );
}

/** Waits until every other member is up. With a paused server down, it is enough that quorum holds without `self`. */
export async function awaitOtherServers(peers: Peers, self: Machine): Promise<void> {
  if (!peers.etcd) return;
  const { nodeName } = await claimOf(self);
  const paused = peers.servers.filter((server) => server.paused).length;
  const explain = (): string =>
    "Nothing was done to it. Run `pulumi up --refresh` to start stopped servers, or remove a dead one with k3s:removal.lost.";
  await waitUntil(
    { node: self.name, what: "the other servers to be healthy", seconds: peers.startTimeout, explain },
    async () => {
      stopIfHalted(peers, self.name);
      const api = await findApi(peers);
      if ((await standingOf(api.machine, "server", peers.dataDir)).data !== "etcd") return undefined;
      const members = await memberHealth(api, peers);
      const down = members.filter((member) => !member.healthy && member.nodeName !== nodeName);
      if (down.length === 0) return undefined;
      const names = down.map((member) => member.name ?? member.nodeName).join(", ");
      if (down.length > paused || down.some((member) => member.name)) return `${names} is down`;
      if (hasQuorum(members.map((member) => ({ ...member, healthy: member.healthy && member.nodeName !== nodeName }))))
        return undefined;
      throw new Failure(
        `${self.name}: with ${names} paused and down, stopping it would cost etcd its quorum. Bring that server back, or remove it.`,
      );
    },
  );
}
