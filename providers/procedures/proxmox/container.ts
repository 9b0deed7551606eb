// Makes a node's container fit for k3s, from its hypervisor: the raw lines, the hypervisor's share, and any settings that
// take a restart.
import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import * as z from "zod";
import { Failure, note, progress } from "../../common/report";
import { differences, reconcile, undoChanges } from "../../host/changes";
import { hasJoined } from "../../host/k3s/state";
import { withoutLines } from "../../host/proxmox/conf";
import type { Located } from "../../host/proxmox/hypervisor";
import { guestOwner, locate, NotLocated, reachHypervisor, unlessDown } from "../../host/proxmox/hypervisor";
import { containerLines, linesKind, ownLines } from "../../host/proxmox/lines";
import { awaitUnlocked, RESTART_SECONDS } from "../../host/proxmox/pct";
import { changesFor, containerSettings } from "../../host/proxmox/settings";
import type { Share } from "../../host/proxmox/share";
import { share, SHARE_SUBJECTS } from "../../host/proxmox/share";
import { ledgerOf } from "../../ledger/ledger";
import type { Subject } from "../../ledger/subject";
import type { Machine } from "../../ssh/machine";
import { awaitMachine, connect, connectIfThere } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { expectedHostKey, login, target, withHostKey } from "../../ssh/target";
import { peers } from "../peers";
import { finishEarlierReboot, whileDrained } from "../rollout/disruption";
import { isLost, runOf } from "../run";
import { restartContainer } from "./restart";

export const containerInputs = z.object({
  node: target,
  vmId: z.number(),
  hypervisor: z.string(),
  hypervisors: z.record(z.string(), login),
  share,
});

export const containerContext = z.object({
  peers,
  firstSeenKey: z.string().optional(),
  /** Of a container that the stack created, unless its changes are held back. */
  settings: containerSettings.optional(),
  /** Whether the machine's settings have been edited since a release that stored no `settings` here. */
  isEdited: z.boolean().optional(),
});

/** Empty while the node has been paused from the start. `own` is a copy for the hypervisor that it migrates to. */
export const containerResults = z.object({
  seen: z.object({ on: z.string(), machineId: z.string(), hostKey: z.string(), own: ownLines.optional() }).optional(),
  settings: containerSettings.optional(),
});

export type ContainerInputs = z.output<typeof containerInputs>;
export type ContainerResults = z.output<typeof containerResults>;
export type ContainerContext = z.output<typeof containerContext>;
type State = ContainerInputs & ContainerResults;
type Seen = NonNullable<ContainerResults["seen"]>;

const edits = new WeakMap<Machine, LimitFunction>();

/** Each node must see what the one before it did to their hypervisor. */
function editing<T>(hypervisor: Machine, work: () => Promise<T>): Promise<T> {
  const queue = edits.get(hypervisor) ?? pLimit(1);
  edits.set(hypervisor, queue);
  return queue(work);
}

function hypervisorsOf({ node, hypervisors }: ContainerInputs): Target[] {
  return Object.entries(hypervisors).map(([name, ssh]) => ({ cluster: node.cluster, name, ssh }));
}

function find(given: ContainerInputs, machineId: string, lastSeenOn: string): Promise<Located> {
  return locate({ name: given.node.name, id: given.vmId, machineId, lastSeenOn }, hypervisorsOf(given));
}

/** The name of the hypervisor that has the container now. */
export async function whereIs(given: ContainerInputs, { machineId, on }: Seen): Promise<string> {
  return (await find(given, machineId, on)).hypervisor.name;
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
  const done = await editing(machine, async () =>
    reconcile(machine, owner, await subject.wanted(machine, given.share)),
  );
  if (done.length > 0) progress(given.node.name, `${subject.name}: changed on ${hypervisor.name}`);
}

async function wrongWith(at: Located, given: ContainerInputs, subject: Subject<Share>): Promise<string[]> {
  const owner = guestOwner(at.hypervisor, given.node.name, subject.name);
  return differences(at.machine, owner, await subject.wanted(at.machine, given.share));
}

async function recordOf({ machine }: Located, vmId: number): Promise<{ own?: Seen["own"]; staleBoot?: string }> {
  return (await ledgerOf(machine)).saved(linesKind).get(String(vmId)) ?? {};
}

/** One that does not answer keeps the node's entries until its own resource is deleted. */
async function leaveHypervisor(state: State, name: string): Promise<void> {
  const hypervisor = hypervisorsOf(state).find((candidate) => candidate.name === name);
  const machine = hypervisor && (await reachHypervisor(hypervisor).catch(unlessDown));
  if (machine) await editing(machine, () => undoChanges(machine, guestOwner(hypervisor, state.node.name)));
  else note(name, `${name} does not answer, so it keeps its modules and sysctls for now`);
}

export async function prepareContainer(
  given: ContainerInputs,
  { peers, firstSeenKey, settings }: ContainerContext,
  previous?: State,
): Promise<ContainerResults> {
  const { vmId } = given;
  const before = previous?.seen;
  if (given.node.paused) return { seen: before, settings: previous?.settings };
  const expected = expectedHostKey(given.node, previous?.node, before?.hostKey) ?? firstSeenKey;
  const guest = await connect(withHostKey(given.node, expected));
  const { machineId, bootId } = guest.facts;
  const hostKey = expected ?? guest.connection.hostKey;
  const at = await find(given, machineId, before?.on ?? given.hypervisor);

  for (const subject of SHARE_SUBJECTS) await settle(at, given, subject);
  const rawLines = linesSubject(given, machineId, before?.machineId === machineId ? before.own : undefined);
  if ((await wrongWith(at, given, rawLines)).length > 0) await awaitUnlocked(at.machine, vmId);
  await settle(at, given, rawLines);

  const { own, staleBoot } = await recordOf(at, vmId);
  const changes = changesFor(at.guest.conf, settings ?? {});
  if (staleBoot === bootId || Object.keys(changes).length > 0) {
    const work = (): Promise<void> => restartContainer(at, vmId, withHostKey(given.node, hostKey), guest, changes);
    await whileDrained(guest, peers, "its container's settings changed", work);
  } else await finishEarlierReboot(guest, peers);
  if (previous && before && before.on !== at.hypervisor.name) await leaveHypervisor(previous, before.on);
  return { seen: { on: at.hypervisor.name, machineId, hostKey, own }, settings: settings ?? previous?.settings };
}

export async function inspectContainer(state: State): Promise<string[]> {
  const { node, vmId, seen } = state;
  if (!seen || node.paused || isLost(node)) return [];
  const at = await find(state, seen.machineId, seen.on);
  if (at.hypervisor.name !== seen.on) return [`container ${vmId} has moved from ${seen.on} to ${at.hypervisor.name}`];
  const subjects = [...SHARE_SUBJECTS, linesSubject(state, seen.machineId)];
  const wrong = await Promise.all(subjects.map((subject) => wrongWith(at, state, subject)));
  const { staleBoot } = await recordOf(at, vmId);
  const isStale = staleBoot !== undefined && staleBoot === at.guest.running?.bootId;
  const edited = Object.keys(changesFor(at.guest.conf, state.settings ?? {}));
  return [
    ...wrong.flat(),
    ...edited.map((option) => `container ${vmId} has another ${option}`),
    ...(isStale ? [`container ${vmId} has not restarted since its lines were set`] : []),
  ];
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
  guest?.connection.close();
  if (guest) progress(node.name, `restarting container ${state.vmId}`);
  await editing(at.machine, () => undoChanges(at.machine, guestOwner(at.hypervisor, node.name)));
  if (guest) await awaitMachine(node, RESTART_SECONDS, guest.facts.bootId);
}

export async function restoreContainer(state: State): Promise<void> {
  const { node, seen } = state;
  if (!seen) return;
  if (node.instance === undefined) await runOf(node).containerRestarts(() => putBack(state, seen));
  await leaveHypervisor(state, seen.on);
}
