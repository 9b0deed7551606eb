// Moving the only etcd server to a new address. `--cluster-reset` keeps its data, and records the address that it has.
import { Failure, messageOf, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { reconcile, undoChanges } from "../../host/changes";
import { copyStoppedDatastore, resetEtcd } from "../../host/k3s/datastore";
import { serviceOf } from "../../host/k3s/paths";
import { explainStart, startService } from "../../host/k3s/service";
import { installOwner, k3sStateOf, startedMemo } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { Api } from "../../kubernetes/api";
import type { Member } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import { Unreachable } from "../../ssh/login-errors";
import { writeJoin } from "../join-file";
import { disrupt, finishDisruption } from "../rollout/disruption";
import type { Expectation } from "../rollout/health";
import { reachServer } from "../rollout/servers";
import { runOf } from "../run";
import type { Installation } from "./installation";
import { movingMemo } from "./member-address";
import type { NodeChange } from "./observe";
import { adviceOnNewerData, restart } from "./restart";

const SERVICE = serviceOf("server");

/** A reset would leave the others behind as a second cluster. */
function refuseOthers({ installation: { machine, claim }, peers }: NodeChange, from: string, others: string[]): void {
  if (others.length === 0) return;
  const list = peers.alone ? "the program" : "k3s:nodes";
  throw new Failure(
    `${machine.name}: etcd knows it as ${from}, and it cannot move to ${claim.addresses[0]}, because etcd has other members (${others.join(", ")}). ` +
      `Put the edit back, and see that the machine has ${from}. Or, while the other servers have a quorum, ` +
      `remove ${machine.name} from ${list}, run \`pulumi up\`, and add it again.`,
  );
}

function othersAmong(members: Member[], { claim }: Installation): string[] {
  return members.map(({ nodeName }) => nodeName || "one that is joining").filter((name) => name !== claim.nodeName);
}

async function otherServersWithData({ installation, peers }: NodeChange): Promise<string[]> {
  const others = peers.servers.filter(({ name }) => name !== installation.machine.name);
  const holdsData = async (api?: Api): Promise<boolean> =>
    api !== undefined && (await k3sStateOf(api.machine, "server", peers.dataDir)).data === "etcd";
  const holds = await Promise.all(others.map((server) => reachServer(server).then(holdsData)));
  return others.filter((_, index) => holds[index]).map(({ name }) => name);
}

async function record({ machine, inputs }: Installation, from: string, isResetBegun: boolean): Promise<void> {
  const begun = isResetBegun || (movingMemo.read(await ledgerOf(machine))?.isResetBegun ?? false);
  await reconcile(machine, installOwner(inputs.node, "moving", "etcd"), [
    movingMemo.set({ from, isResetBegun: begun }),
  ]);
}

/** For a k3s that is down. At the new address it never gets ready, but its etcd runs and lists the members. */
async function confirmOnlyMember(change: NodeChange, api: Api, from: string): Promise<void> {
  const { installation, peers } = change;
  const { machine } = installation;
  const services = servicesOf(machine.facts);
  let members: Member[] | undefined;
  try {
    const since = await startService(machine, "server", "starting etcd");
    const explain = async (): Promise<string> => {
      const log = await explainStart(machine, "server", since);
      const outcome =
        "It was not moved, because it may have other members. Start those, or fix the cause, and run `pulumi up` again.";
      return [log, outcome, ...adviceOnNewerData(log, installation.inputs.version)].join("\n");
    };
    await waitUntil({ node: machine.name, what: "etcd's members", seconds: peers.startTimeout, explain }, async () => {
      members = await api.membersIfUp();
      return members ? undefined : "etcd is down, or has no quorum";
    });
    refuseOthers(change, from, othersAmong(members ?? [], installation));
  } catch (error) {
    if (!(error instanceof Unreachable)) await putBack(change);
    throw error;
  }
  await machine.run("stopping k3s", services.stop(SERVICE), 300);
}

async function putBack({ installation, observed }: NodeChange): Promise<void> {
  const { machine, inputs } = installation;
  const [services, ledger] = [servicesOf(machine.facts), await ledgerOf(machine)];
  const before = startedMemo.read(ledger)?.before;
  if (!before || movingMemo.read(ledger)?.isResetBegun) return;
  await machine.run("stopping k3s", services.stop(SERVICE), 300);
  await installation.writeBack(before);
  await installation.markStarted(before.stamp);
  await undoChanges(machine, installOwner(inputs.node, "moving", "etcd"));
  if (observed.unit.active) await machine.run("starting k3s", services.start(SERVICE));
}

async function resetAtNewAddress(change: NodeChange, from: string, expected: Partial<Expectation>): Promise<void> {
  const { installation, peers } = change;
  const { machine, inputs, claim, dataDir } = installation;
  const api = new Api(machine, claim);
  const members = await api.membersIfUp();
  refuseOthers(change, from, othersAmong(members ?? [], installation));

  await record(installation, from, false);
  const copy = await copyStoppedDatastore(machine, dataDir, "etcd", "before-move");
  progress(machine.name, `saved a copy of its datastore as ${copy}`);
  await installation.write({ restarting: true });
  if (!members) await confirmOnlyMember(change, api, from);

  await record(installation, from, true);
  // k3s refuses a reset while it has a server to join.
  await writeJoin(machine, inputs.node, { "cluster-init": true });
  try {
    await resetEtcd(machine, dataDir, "giving etcd the new address");
    await restart(installation, peers, expected);
  } catch (error) {
    throw new Failure(`${messageOf(error)}\nFix the cause, or put the old address back, and run \`pulumi up\` again.`);
  }
  await undoChanges(machine, installOwner(inputs.node, "moving"));
}

export async function moveServer(change: NodeChange, from: string): Promise<void> {
  const { installation, peers } = change;
  const { machine, claim } = installation;
  const [api, run] = [new Api(machine, claim), runOf(peers)];
  await run.haltOnFailure(machine.name, async () => {
    refuseOthers(change, from, await otherServersWithData(change));
    refuseOthers(change, from, othersAmong((await api.membersIfUp()) ?? [], installation));
  });

  const why = `moving from ${from} to ${claim.addresses[0]}`;
  if (!(await api.obstacle()))
    return disrupt({ machine, peers, role: "server", why }, (expected) => resetAtNewAddress(change, from, expected));
  await run.inTurn(machine.name, "server", peers.batch, async () => {
    progress(machine.name, why);
    await resetAtNewAddress(change, from, { ready: peers.bundledCni });
    await finishDisruption(peers, await api.node(claim.nodeName));
  });
}
