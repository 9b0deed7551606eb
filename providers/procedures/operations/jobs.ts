// What `restart`, `reboot` and `patch` do to one node, once it is out of service.
import type { Role } from "../../../config/flags";
import { progress, withHeartbeat } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { claimOf } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { explainStart, restartService } from "../../host/k3s/service";
import { serviceStatus } from "../../host/os/services";
import { patcherOf, pendingUpgrades, rebootReason, upgradePackages } from "../../host/patching";
import { conditionOf } from "../../kubernetes/objects";
import type { Machine } from "../../ssh/machine";
import { connect, withOwnConnection } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { reboot } from "../node/reboot";
import type { Peers } from "../peers";
import { awaitNode } from "../rollout/health";
import { findApi } from "../rollout/servers";

export interface Member {
  node: Target;
  role: Role;
}

export interface Job {
  name: "restart" | "reboot" | "patch";
  /** For the progress line, such as "rebooting". */
  doing: string;
  /** Set when `plan` tells from the machine whether it is done, so that no record of that is needed. */
  isSelfEvident?: true;
  /** What would be done, such as "reboot"; nothing when there is nothing to do. */
  plan(machine: Machine): Promise<string | undefined>;
  /** Sees the node back, and says what was done. */
  act(machine: Machine, member: Member, peers: Peers): Promise<string>;
}

/** Read at the last moment, since the kubelet goes on reporting while packages are upgraded. */
async function lastHeartbeat(machine: Machine, peers: Peers): Promise<string | null | undefined> {
  const [api, { nodeName }] = await Promise.all([findApi(peers), claimOf(machine)]);
  return conditionOf(await api.node(nodeName), "Ready")?.lastHeartbeatTime;
}

const clockOf = async (machine: Machine): Promise<string> =>
  (await machine.run("reading the clock", sh`date +%s`)).trim();

async function rebootAndAwait(before: Machine, { node, role }: Member, peers: Peers): Promise<void> {
  const [oldHeartbeat, began] = await Promise.all([lastHeartbeat(before, peers), clockOf(before)]);
  await reboot(before, { node });
  const machine = await connect(node);
  progress(node.name, `is back, with the boot id ${machine.facts.bootId}`);
  const since = Number(await clockOf(machine)) * 1000;
  const explain = (): Promise<string> => explainStart(machine, role, began);
  await waitUntil({ node: node.name, what: "k3s to start", seconds: peers.startTimeout, explain }, async () =>
    (await serviceStatus(machine, serviceOf(role))).running ? undefined : "it is not running",
  );
  await awaitNode(machine, peers, { role, ready: true, oldHeartbeat, since, explain });
}

export const restartJob: Job = {
  name: "restart",
  doing: "restarting k3s",
  plan: () => Promise.resolve("restart k3s"),
  async act(machine, { role }, peers) {
    const oldHeartbeat = await lastHeartbeat(machine, peers);
    const started = await restartService(machine, role, peers.startTimeout);
    await awaitNode(machine, peers, { ...started, role, ready: true, oldHeartbeat });
    return "restarted";
  },
};

export const rebootJob: Job = {
  name: "reboot",
  doing: "rebooting",
  plan: () => Promise.resolve("reboot"),
  act: (machine, member, peers) => rebootAndAwait(machine, member, peers).then(() => "rebooted"),
};

const MOST_NAMED = 8;
const packages = (count: number): string => `${count} package${count === 1 ? "" : "s"}`;

export const patchJob: Job = {
  name: "patch",
  doing: "upgrading packages",
  isSelfEvident: true,

  async plan(machine) {
    const patcher = await patcherOf(machine);
    const looking = withOwnConnection(machine, (own) => pendingUpgrades(own, patcher));
    const pending = await withHeartbeat(machine.name, () => "looking for upgrades", looking);
    const why = await rebootReason(machine, patcher);
    if (pending.length === 0) return why && `reboot, because ${why}`;
    const names = pending.slice(0, MOST_NAMED).join(", ") + (pending.length > MOST_NAMED ? ", …" : "");
    return `upgrade ${packages(pending.length)} (${names}), then reboot${why ? `, because ${why}` : " if they need it"}`;
  },

  async act(before, member, peers) {
    const patcher = await patcherOf(before);
    let count = 0;
    const report = (changes: string[]): void => {
      count = changes.length;
      for (const change of changes) progress(before.name, change);
    };
    // The shared connection may be the other nodes' way to the API.
    const upgrading = withOwnConnection(before, (own) => upgradePackages(own, patcher, report));
    await withHeartbeat(before.name, () => "upgrading packages", upgrading);
    const machine = await connect(member.node);
    const why = await rebootReason(machine, patcher);
    if (why) {
      progress(machine.name, `rebooting, because ${why}`);
      await rebootAndAwait(machine, member, peers);
    } else await awaitNode(machine, peers, { role: member.role, ready: true });
    return `${packages(count)} changed, ${why ? "rebooted" : "no reboot needed"}`;
  },
};
