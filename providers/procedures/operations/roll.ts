// Taking nodes through a job in turn, with the drain, quorum check and gate of an upgrade.
import pLimit from "p-limit";
import { allReported, Failure, messageOf, progress } from "../../common/report";
import { claimOf } from "../../host/claim/claim";
import { serviceOf } from "../../host/k3s/paths";
import { servicesOf } from "../../host/os/services";
import { connect } from "../../ssh/pool";
import { lockOf } from "../lock";
import { disrupt, finishDisruption, inLockedTurn } from "../rollout/disruption";
import { markAwaitingGate } from "../rollout/gate";
import { awaitNode } from "../rollout/health";
import { findApi } from "../rollout/servers";
import { runOf } from "../run";
import type { Member } from "./jobs";
import type { Plan, ProgressNote, Roll, Turn } from "./plan";
import { conditionOfMember, noteKeyOf } from "./plan";
import { refuseUnknownMaintenance, requireSettled } from "./refusals";

async function startServer({ node }: Member): Promise<void> {
  const machine = await connect(node);
  progress(node.name, "starting k3s");
  await machine.run("starting k3s", servicesOf(machine.facts).start(serviceOf("server")));
}

/** The plan may be old by now, so the node is looked at again. */
async function takeTurn({ job, peers }: Roll, turn: Turn): Promise<string> {
  const { node, role, work } = turn;
  const machine = await connect(node);
  const { nodeName } = await claimOf(machine);
  const condition = await conditionOfMember(machine, turn, await (await findApi(peers)).node(nodeName));
  let outcome = "back in service";
  const act = async (): Promise<void> => void (outcome = await job.act(await connect(node), turn, peers));

  if (work && condition !== "down") {
    // Pods never leave a node whose kubelet is silent.
    const drain = { ...peers.drain, enabled: peers.drain.enabled && condition !== "not Ready" };
    await disrupt({ machine, peers: { ...peers, drain }, role, why: job.doing }, act);
    return outcome;
  }
  await inLockedTurn(node.name, role, peers, async () => {
    if (work) {
      progress(node.name, job.doing);
      runOf(peers).disrupted.add(nodeName);
      await markAwaitingGate(await findApi(peers), peers, nodeName);
      await act();
    } else await awaitNode(machine, peers, { role, ready: true });
    await finishDisruption(peers, await (await findApi(peers)).node(nodeName));
  });
  return outcome;
}

async function takeTurns(roll: Roll, plan: Plan, outcomes: Map<string, string>): Promise<void> {
  const { job, selection, members, peers } = roll;
  const [lock, run, turns] = [lockOf(peers), runOf(peers), plan.stages.flat()];
  const keepsNote = !job.isSelfEvident && members.length > 1;
  const failures = new Map<string, string>();
  // An `up` may have run while the plan waited for an answer. From here on, the lock keeps it out.
  refuseUnknownMaintenance(await (await findApi(peers)).nodes(), peers);
  await requireSettled(turns, peers);

  const take = async (turn: Turn): Promise<void> => {
    const { name } = turn.node;
    try {
      outcomes.set(name, await run.haltOnFailure(name, () => takeTurn(roll, turn)));
    } catch (error) {
      return void failures.set(name, messageOf(error));
    }
    progress(name, `${outcomes.get(name)} (${outcomes.size} of ${turns.length})`);
    const note: ProgressNote = { selection, at: Date.now(), done: [...plan.done, ...outcomes.keys()] };
    if (keepsNote) await lock.leaveNote(noteKeyOf(job), JSON.stringify(note));
  };
  for (const stage of plan.stages) {
    const limit = pLimit(stage[0]?.role === "agent" ? peers.batch : 1);
    await limit.map(stage, (turn) => (failures.size > 0 ? undefined : take(turn)));
  }
  if (failures.size === 0) return keepsNote ? lock.leaveNote(noteKeyOf(job), undefined) : undefined;

  const left = turns.map(({ node }) => node.name).filter((name) => !outcomes.has(name) && !failures.has(name));
  const untouched = left.length > 0 ? `Not begun: ${left.join(", ")}. ` : "";
  throw new Failure(
    [...failures.values(), `${untouched}Fix the cause, and run the same command again to finish.`].join("\n"),
  );
}

/** Stops at the first node that does not come back. `outcomes` gets what was done to each node until then. */
export async function carryOut(roll: Roll, plan: Plan, outcomes = new Map<string, string>()): Promise<void> {
  const { job, peers } = roll;
  const lock = lockOf(peers, `k3s-pulumi ${job.name}`);
  if (plan.starting.length > 0) await requireSettled(plan.starting, peers);
  await allReported(plan.starting.map(startServer));
  try {
    await lock.hold(
      () => findApi(peers),
      () => takeTurns(roll, plan, outcomes),
    );
  } finally {
    await lock.release();
  }
}
