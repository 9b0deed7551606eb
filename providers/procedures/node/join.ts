// Bringing a node without data into the cluster. Only `initializeCluster` ever starts a new one.
import { httpsUrl } from "../../../config/addresses";
import { Failure, indent, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { adoptedMemo } from "../../host/claim/claim";
import { restartService } from "../../host/k3s/service";
import type { Join } from "../../host/k3s/state";
import type { Api } from "../../kubernetes/api";
import { kubectl } from "../../kubernetes/api";
import { ledgerOf } from "../../ledger/ledger";
import { unlessUnreachable } from "../../ssh/login-errors";
import type { Peers } from "../peers";
import { awaitNode, awaitOtherServers, awaitsAddon } from "../rollout/health";
import { forgetNode } from "../rollout/leave";
import { findApi, readyServer, serverReleases } from "../rollout/servers";
import { runOf } from "../run";
import { joinRefusal } from "./decide";
import type { Installation } from "./installation";
import { requirePrepared } from "./prepared";
import { inSameCluster } from "./same-cluster";
import { isBetweenTokens, restartIfTokenRotated } from "./token";

/** k3s would retry for ever, so this is the quick way to learn of a firewall. Nodes need no curl: kubectl asks. */
async function probe({ machine }: Installation, url: string): Promise<void> {
  const ping = [
    "get",
    "--raw",
    "/ping",
    `--server=${url}`,
    "--insecure-skip-tls-verify",
    "--token=none",
    "--request-timeout=10s",
  ];
  const { stderr } = await machine.attempt("probing the server's port", kubectl(machine, ping, "/dev/null"));
  if (!/Unable to connect to the server|connection to the server .* was refused/.test(stderr)) return;
  const cause = indent(stderr.trim().split("\n").at(-1) ?? "");
  throw new Failure(
    `${machine.name}: cannot reach ${url} to join:\n${cause}\nOpen that port between the nodes, or set the server's address.`,
  );
}

async function start(installation: Installation, peers: Peers, join: Join, { probing = true } = {}): Promise<void> {
  const { machine, inputs } = installation;
  const isFarEnough = async (): Promise<boolean> => inputs.role === "agent" && awaitsAddon(machine, peers);
  const { explain } = await inSameCluster(installation, peers, async () => {
    await installation.write({ restarting: true, join });
    if (probing && "server" in join) await probe(installation, join.server);
    return restartService(machine, inputs.role, peers.startTimeout, { isFarEnough });
  });
  // An agent reports itself up only once its Node exists. Ready comes later, with the CNI.
  if (inputs.role === "server") await awaitNode(machine, peers, { role: "server", version: inputs.version, explain });
  await installation.markStarted();
}

export async function initializeCluster(installation: Installation, peers: Peers): Promise<void> {
  await requirePrepared(installation.machine);
  progress(installation.machine.name, `initializing the cluster on k3s ${installation.inputs.version}`);
  await start(installation, peers, installation.inputs.datastore === "etcd" ? { "cluster-init": true } : {});
}

/** Starts a member of etcd on the data that was kept for it, while `first` is still starting too. */
export async function resumeMember(installation: Installation, first: Installation, peers: Peers): Promise<void> {
  await requirePrepared(installation.machine);
  progress(installation.machine.name, "starting k3s on the data that was kept");
  const server = httpsUrl(first.claim.addresses[0] ?? "", peers.apiPort);
  await start(installation, peers, { server }, { probing: false });
}

/** A server that is moving from SQLite to etcd in the same run cannot be joined until it has. */
export async function awaitEtcd(api: Api, name: string, seconds: number): Promise<void> {
  await waitUntil({ node: name, what: `${api.machine.name} to run etcd`, seconds }, () =>
    api.members().then(() => undefined, unlessUnreachable("it has no member list")),
  );
}

/** True for a machine that was wiped without leaving, as by `destroy --target`, whatever Pulumi's state remembers. */
async function wasWiped(api: Api, { machine, claim: { nodeName, addresses } }: Installation): Promise<boolean> {
  // An adoption that was cut off has its Node still in use.
  if (adoptedMemo.read(await ledgerOf(machine))) return false;
  const node = await api.node(nodeName);
  return node?.status.addresses.some(({ address }) => addresses.includes(address)) ?? false;
}

async function admitRelease(api: Api, { machine, inputs, claim }: Installation, waive: string[]): Promise<void> {
  const servers = await api.nodesWithRole("control-plane");
  const others = servers.filter(({ metadata }) => metadata.name !== claim.nodeName);
  const reason = joinRefusal(inputs, serverReleases(others), waive);
  if (reason) throw new Failure(`${machine.name}: ${reason}`);
}

/** A server whose own turn after a rotation has yet to come would turn the new token away. */
async function readyForNewToken({ machine }: Api, peers: Peers): Promise<void> {
  await restartIfTokenRotated(machine, peers, { inDoubt: await isBetweenTokens(machine) });
}

export async function joinCluster(
  installation: Installation,
  peers: Peers,
  { rejoining, waive }: { rejoining: boolean; waive: string[] },
): Promise<void> {
  const { machine, inputs, claim } = installation;
  await requirePrepared(machine);
  const join = async (api: Api): Promise<void> => {
    if (inputs.datastore === "etcd") await awaitOtherServers(peers, machine);
    await admitRelease(api, installation, waive);
    if (inputs.role === "server") await readyForNewToken(api, peers);
    progress(
      machine.name,
      `joining through ${api.machine.name} as ${inputs.role === "server" ? "a server" : "an agent"}`,
    );
    await start(installation, peers, { server: httpsUrl(api.claim.addresses[0] ?? "", peers.apiPort) });
  };
  if (peers.joinUrl) return start(installation, peers, { server: peers.joinUrl });
  if (inputs.datastore === "external")
    return runOf(peers).inTurn(machine.name, "server", peers.batch, async () => {
      const other = await readyServer(peers, machine.name);
      if (other) await admitRelease(other, installation, waive);
      // The Node of the machine that was here before has another password.
      if (other && (rejoining || (await wasWiped(other, installation)))) await forgetNode(other, peers, claim.nodeName);
      await start(installation, peers, {});
    });
  const api = await findApi(peers, { except: machine.name });
  if (inputs.role === "server") await awaitEtcd(api, machine.name, peers.startTimeout);
  // Not in turn: a rebuilt server's old member counts as down, and keeps the others from finishing theirs.
  if (rejoining || (await wasWiped(api, installation))) await forgetNode(api, peers, claim.nodeName);
  if (inputs.role === "agent") return join(api);
  await runOf(peers).inTurn(machine.name, "server", peers.batch, async () =>
    join(await findApi(peers, { except: machine.name })),
  );
}
