// Why a rolling command leaves a node alone. It only starts k3s with what is on the node, and can roll nothing back.
import { parseDocument } from "yaml";
import * as z from "zod";
import { passwordOf } from "../../../config/k3s-conventions";
import { allReported, Failure, registerSecret } from "../../common/report";
import { CONFIG_FILE } from "../../host/k3s/paths";
import { hasBegunToLeave, hasJoined, k3sStateOf, startedMemo } from "../../host/k3s/state";
import { isInMaintenance } from "../../kubernetes/maintenance";
import type { KubeNode } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { findRotatedToken, tokenOverride } from "../node/token";
import type { Peers } from "../peers";
import { reachServer } from "../rollout/servers";
import type { Member } from "./jobs";

const UNFINISHED_ROTATION = "a change of its token is unfinished";

const refusal = (name: string, cause: string): Failure =>
  new Failure(`${name}: ${cause}. Run \`pulumi up --refresh\` first.`);

const flags = z
  .object({ token: z.string(), "agent-token": z.string(), "datastore-endpoint": z.string() })
  .partial()
  .catch({});

async function flagsOn(machine: Machine): Promise<z.output<typeof flags>> {
  const found = flags.parse(parseDocument(await machine.ask("reading the config file", sh`cat ${CONFIG_FILE}`)).toJS());
  registerSecret(...Object.values(found));
  return found;
}

/** The tokens that a server lets in. Nothing for one that is away or has yet to join. */
async function tokensOf(server: Target, { dataDir }: Peers): Promise<string[] | undefined> {
  const machine = (await reachServer(server))?.machine;
  if (!machine || !(await hasJoined(machine))) return undefined;
  if (await findRotatedToken(machine, dataDir)) throw refusal(server.name, UNFINISHED_ROTATION);
  const { token, "agent-token": forAgents = token } = await flagsOn(machine);
  return token && forAgents ? [token, forAgents].map(passwordOf) : undefined;
}

async function obstacleOn(
  machine: Machine,
  { node, role }: Member,
  peers: Peers,
  accepted: string[][],
): Promise<string> {
  const ledger = await ledgerOf(machine);
  const started = startedMemo.read(ledger);
  if (!started) return "k3s is not installed on it";
  if (!started.stamp) return "a change of its k3s is unfinished";
  // etcd may have let it go, and k3s would then set its data aside at the next start.
  if (hasBegunToLeave(ledger, node)) return "its removal is unfinished";
  const [{ unit, data }, configured, override] = await Promise.all([
    k3sStateOf(machine, role, peers.dataDir),
    flagsOn(machine),
    tokenOverride(machine),
  ]);
  // So it is left by a removal or an uninstall that was cut off.
  if (!unit.exists || !unit.enabled) return "its k3s service is not enabled";
  if (!configured.token) return `${CONFIG_FILE} has no token`;
  if (role === "server" && !configured["datastore-endpoint"]) {
    if (!data) return "its datastore is gone, and k3s might start an empty cluster";
    if (peers.etcd !== (data === "etcd")) return `its datastore is ${data}, unlike that in Pulumi's state`;
  }
  const token = passwordOf(override ?? configured.token);
  return accepted.every((tokens) => tokens.includes(token)) ? "" : UNFINISHED_ROTATION;
}

/** A rotation concerns every node, so the servers are asked whether they are chosen or not. */
export async function requireSettled(members: Member[], peers: Peers): Promise<void> {
  const ofServers = await allReported(peers.servers.map((server) => tokensOf(server, peers)));
  const accepted = ofServers.filter((tokens) => tokens !== undefined);
  const check = async (member: Member): Promise<void> => {
    const obstacle = await obstacleOn(await connect(member.node), member, peers, accepted);
    if (obstacle) throw refusal(member.node.name, obstacle);
  };
  await allReported(members.map(check));
}

/** An `up` may have begun it since the state was read, and told its user to switch the machine off. */
export function refuseUnknownMaintenance(nodes: KubeNode[], { pausedNodes }: Peers): void {
  const held = nodes.filter(isInMaintenance).map(({ metadata }) => metadata.name);
  const unknown = held.filter((name) => !pausedNodes.includes(name));
  if (unknown.length > 0) throw refusal(unknown.join(", "), "is in maintenance, but was not in Pulumi's state");
}
