// Makes a node's container fit for k3s, from its hypervisor: the raw lines, and the hypervisor's share.
import pLimit from "p-limit";
import * as z from "zod";
import { whileDrained } from "../cluster/disruption";
import type { Peers } from "../cluster/peers";
import { peers } from "../cluster/peers";
import { hasJoined } from "../k3s/standing";
import { ledgerOf } from "../ledger/ledger";
import { differences, reconcile, release } from "../ledger/reconcile";
import type { Bag, Refusal } from "../lifecycle";
import { defineProvider } from "../lifecycle";
import { isLost } from "../removals";
import type { Subject } from "../on-node";
import type { Machine } from "../remote/machine";
import { awaitMachine, connect, connectIfThere } from "../remote/pool";
import type { Target } from "../remote/target";
import { expectedHostKey, login, target, withHostKey } from "../remote/target";
import { Failure, note, progress, withHeartbeat } from "../report";
import { withoutLines } from "./conf";
import { guestOwner, reachHypervisor, unlessDown } from "./hypervisor";
import { containerLines, linesKind, ownLines } from "./lines";
import type { Located } from "./locate";
import { locate, NotLocated } from "./locate";
import { awaitUnlocked, restart, RESTART_SECONDS } from "./pct";
import type { Share } from "./share";
import { share, SHARE_SUBJECTS } from "./share";

const inputs = z.object({
  node: target,
  vmId: z.number(),
  hypervisor: z.string(),
  hypervisors: z.record(z.string(), login),
  share,
  __peers: peers.optional(),
  __firstSeenKey: z.string().optional(),
});

/** Empty while the node has been paused from the start. `own` is a copy for the hypervisor that it migrates to. */
const results = z.object({
  seen: z.object({ on: z.string(), machineId: z.string(), hostKey: z.string(), own: ownLines.optional() }).optional(),
});

export type ContainerInputs = z.output<typeof inputs>;
type Results = z.output<typeof results>;
type State = ContainerInputs & Results;
type Seen = NonNullable<Results["seen"]>;

/** Each node must see what the one before it did to their hypervisor. */
const editing = pLimit(1);
const tearingDown = pLimit(1);

function hypervisorsOf({ node, hypervisors }: ContainerInputs): Target[] {
  return Object.entries(hypervisors).map(([name, ssh]) => ({ cluster: node.cluster, name, ssh }));
}

function find(given: ContainerInputs, machineId: string, lastSeenOn: string): Promise<Located> {
  return locate({ name: given.node.name, id: given.vmId, machineId, lastSeenOn }, hypervisorsOf(given));
}

function linesSubject({ vmId, node }: ContainerInputs, machineId: string, own?: Seen["own"]): Subject<Share> {
  const disposable = node.instance !== undefined || undefined;
  return { name: "lines", wanted: () => [containerLines(vmId, { machineId, disposable, own })] };
}

async function settle(
  { hypervisor, machine }: Located,
  given: ContainerInputs,
  subject: Subject<Share>,
): Promise<void> {
  const owner = guestOwner(hypervisor, given.node.name, subject.name);
  const done = await editing(async () => reconcile(machine, owner, await subject.wanted(machine, given.share)));
  if (done.length > 0) progress(given.node.name, `${subject.name}: changed on ${hypervisor.name}`);
}

async function wrongWith(at: Located, given: ContainerInputs, subject: Subject<Share>): Promise<string[]> {
  const owner = guestOwner(at.hypervisor, given.node.name, subject.name);
  return differences(at.machine, owner, await subject.wanted(at.machine, given.share));
}

async function recordOf({ machine }: Located, vmId: number): Promise<{ own?: Seen["own"]; staleBoot?: string }> {
  return (await ledgerOf(machine)).saved(linesKind).get(String(vmId)) ?? {};
}

async function restartContainer(
  { machine: hypervisor }: Located,
  vmId: number,
  node: Target,
  old: Machine,
): Promise<void> {
  await awaitUnlocked(hypervisor, vmId);
  const step = `restarting container ${vmId}`;
  progress(node.name, step);
  old.session.shell.close();
  await withHeartbeat(node.name, () => step, hypervisor.run(step, restart(vmId), RESTART_SECONDS));
  await awaitMachine(node, RESTART_SECONDS, old.facts.bootId);
}

/** One that does not answer keeps the node's entries until its own resource is deleted. */
async function leaveHypervisor(state: State, name: string): Promise<void> {
  const hypervisor = hypervisorsOf(state).find((candidate) => candidate.name === name);
  const machine = hypervisor && (await reachHypervisor(hypervisor).catch(unlessDown));
  if (machine) await editing(() => release(machine, guestOwner(hypervisor, state.node.name)));
  else note(name, `${name} does not answer, so it keeps its modules and sysctls for now`);
}

async function apply(given: ContainerInputs, previous?: State): Promise<Results> {
  const { vmId, __peers, __firstSeenKey } = given;
  const before = previous?.seen;
  if (given.node.paused) return { seen: before };
  const expected = expectedHostKey(given.node, previous?.node, before?.hostKey) ?? __firstSeenKey;
  const guest = await connect(withHostKey(given.node, expected));
  const { machineId, bootId } = guest.facts;
  const hostKey = expected ?? guest.session.hostKey;
  const at = await find(given, machineId, before?.on ?? given.hypervisor);

  for (const subject of SHARE_SUBJECTS) await settle(at, given, subject);
  const lines = linesSubject(given, machineId, before?.machineId === machineId ? before.own : undefined);
  if ((await wrongWith(at, given, lines)).length > 0) await awaitUnlocked(at.machine, vmId);
  await settle(at, given, lines);

  const { own, staleBoot } = await recordOf(at, vmId);
  if (staleBoot === bootId) {
    const work = (): Promise<void> => restartContainer(at, vmId, withHostKey(given.node, hostKey), guest);
    await whileDrained(guest, __peers as Peers, "its container's settings changed", work);
  }
  if (previous && before && before.on !== at.hypervisor.name) await leaveHypervisor(previous, before.on);
  return { seen: { on: at.hypervisor.name, machineId, hostKey, own } };
}

async function inspect(state: State): Promise<string[]> {
  const { node, vmId, seen } = state;
  if (!seen || node.paused || isLost(node)) return [];
  const at = await find(state, seen.machineId, seen.on);
  if (at.hypervisor.name !== seen.on) return [`container ${vmId} has moved from ${seen.on} to ${at.hypervisor.name}`];
  const subjects = [...SHARE_SUBJECTS, linesSubject(state, seen.machineId)];
  const wrong = await Promise.all(subjects.map((subject) => wrongWith(at, state, subject)));
  const { staleBoot } = await recordOf(at, vmId);
  const isStale = staleBoot !== undefined && staleBoot === at.guest.running?.bootId;
  return [...wrong.flat(), ...(isStale ? [`container ${vmId} has not restarted since its lines were set`] : [])];
}

/** Takes our lines out, which restarts the container. Its k3s is gone by now, so there is nothing to drain. */
async function putBack(state: State, seen: Seen): Promise<void> {
  const node = withHostKey(state.node, seen.hostKey);
  const at = await find(state, seen.machineId, seen.on).catch((error: Error) =>
    error instanceof NotLocated && isLost(node) ? undefined : Promise.reject(error),
  );
  if (!at) return;
  const own = (await recordOf(at, state.vmId)).own ?? seen.own ?? {};
  const changes = withoutLines(at.guest.conf, own) !== at.guest.conf;
  const guest = changes && at.guest.running ? await connectIfThere(node) : undefined;
  if (guest && (await hasJoined(guest))) {
    throw new Failure(
      `${node.name}: its k3s needs the container's lxc lines, so they stay. Put the node's proxmox key back, or remove the node.`,
    );
  }
  if (changes) await awaitUnlocked(at.machine, state.vmId);
  // After a migration, this hypervisor's ledger has yet to learn which lines are ours.
  if (changes && at.hypervisor.name !== seen.on) await settle(at, state, linesSubject(state, seen.machineId, own));
  guest?.session.shell.close();
  if (guest) progress(node.name, `restarting container ${state.vmId}`);
  await editing(() => release(at.machine, guestOwner(at.hypervisor, node.name)));
  if (guest) await awaitMachine(node, RESTART_SECONDS, guest.facts.bootId);
}

async function remove(state: State): Promise<void> {
  const { node, seen } = state;
  if (!seen) return;
  if (node.instance === undefined) await tearingDown(() => putBack(state, seen));
  await leaveHypervisor(state, seen.on);
}

/** A hypervisor that is unlisted undoes all that is recorded under its name, and a paused node cannot move its share. */
function check(olds: Bag, news: Bag): { refusals: Refusal[] } {
  const { node, hypervisors } = news as ContainerInputs;
  const unlisted = Object.keys(olds.hypervisors ?? {}).filter((name) => node.paused && !(name in hypervisors));
  const reason = `${node.name} is paused and may be on ${unlisted.join(" or ")}. Keep that in k3s:proxmox.hypervisors until it is back.`;
  return { refusals: unlisted.length > 0 ? [{ property: "hypervisors", reason }] : [] };
}

export const containerProvider = defineProvider<ContainerInputs, Results>({
  inputs,
  results,
  check,
  apply,
  inspect,
  remove,
});
