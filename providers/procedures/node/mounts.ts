// Changing a node's mounts: refuse what is unsafe, drain for what is in use, and go back if a new mount fails.
import type { Mount } from "../../../config/sections/mounts";
import { inMountOrder, isWithin, restsOn } from "../../../config/sections/mounts";
import { Failure, messageOf } from "../../common/report";
import { applySubjects } from "../../host/changes";
import { serviceOf } from "../../host/k3s/paths";
import { hasJoined, startedMemo } from "../../host/k3s/state";
import { serviceStatus } from "../../host/os/services";
import { mountsBeforeK3s, mountSubject, savedMounts } from "../../host/prep/mounts";
import { mountedAt } from "../../host/prep/mounts/mounted";
import type { MountPlan, MountsFound } from "../../host/prep/mounts/plan";
import { mayFormat, planMounts } from "../../host/prep/mounts/plan";
import { definitionRefusal, fstabTargets, hidingRefusal, sourceRefusal } from "../../host/prep/mounts/refusals";
import type { WantedSystem } from "../../host/prep/settings";
import { files } from "../../host/prep/system/files";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import type { Peers } from "../peers";
import { disrupt, finishEarlierReboot } from "../rollout/disruption";

async function observeMounts(machine: Machine, { mounts = [], dataDir }: WantedSystem): Promise<MountsFound> {
  const saved = await savedMounts(machine);
  const byPath = new Map<string, Mount>([...saved, ...mounts].map((mount) => [mount.path, mount]));
  const mounted = await Promise.all(
    [...byPath].map(async ([path, mount]) => [path, await mountedAt(machine, mount)] as const),
  );
  const inFstab = saved.some(({ found }) => found) ? await fstabTargets(machine) : [];
  return { saved, mounted: new Map(mounted), inFstab, hasJoined: await hasJoined(machine), dataDir };
}

function refuse(machine: Machine, reasons: (string | false | undefined)[]): void {
  const report = reasons.filter(Boolean).map((reason) => `${machine.name}: ${reason}`);
  if (report.length > 0) throw new Failure(report.join("\n"));
}

/** All that can be known before any change. What a path will hold on a disk that is not mounted yet cannot. */
async function checkAhead(machine: Machine, wanted: Mount[], found: MountsFound, plan: MountPlan): Promise<void> {
  const due = wanted.filter(({ path }) => !found.mounted.get(path)?.isSame);
  const isUncovered = (mount: Mount): boolean =>
    !found.mounted.get(mount.path) &&
    !due.some((other) => restsOn(mount, other)) &&
    !plan.leaving.some(({ path }) => isWithin(path, mount.path) || isWithin(mount.path, path));
  const fresh = wanted.filter(({ path }) => !found.saved.some((mount) => mount.path === path));
  const reasons = await Promise.all([
    ...fresh.map((mount) => definitionRefusal(machine, mount)),
    ...due.map((mount) => sourceRefusal(machine, mount, wanted, mayFormat(mount, found))),
    ...due.filter(isUncovered).map((mount) => hidingRefusal(machine, mount, found.hasJoined && fresh.includes(mount))),
  ]);
  refuse(machine, [...plan.refusals, ...reasons]);
}

async function changeMounts(
  machine: Machine,
  inputs: WantedSystem,
  { saved, mounted: atFirst }: MountsFound,
  { leaving }: MountPlan,
): Promise<void> {
  const put = (path: string, mount?: Mount): Promise<void> =>
    applySubjects(machine, inputs, [mountSubject(path, mount)]);
  // The user's files are taken off a mount that goes, and the step after this one writes them to what comes.
  const kept = Object.entries(inputs.files ?? {}).filter(([file]) => !leaving.some(({ path }) => isWithin(file, path)));
  if (leaving.length > 0) await applySubjects(machine, { ...inputs, files: Object.fromEntries(kept) }, [files]);

  const begun: string[] = [];
  try {
    for (const { path } of leaving) await put(path);
    for (const mount of inMountOrder(inputs.mounts ?? [])) {
      const mounted = await mountedAt(machine, mount);
      if (!mounted) refuse(machine, [await hidingRefusal(machine, mount)]);
      if (!(await savedMounts(machine)).some(({ path }) => path === mount.path)) begun.unshift(mount.path);
      await put(mount.path, mount);
    }
  } catch (error) {
    // Pods must not come back to the bare directories, and no unit may stay that mounts over data at a later boot.
    try {
      for (const path of begun) await put(path);
      for (const { found, ...mount } of inMountOrder(saved)) {
        const hasLeft = atFirst.get(mount.path) && leaving.some(({ path }) => path === mount.path);
        if (hasLeft || (await mountedAt(machine, mount))?.isSame) await put(mount.path, mount);
      }
    } catch (second) {
      throw new Failure(`${messageOf(error)}\nPutting back the earlier mounts failed too: ${messageOf(second)}`);
    }
    throw error;
  }
  await applySubjects(machine, inputs, [mountsBeforeK3s]);
}

export async function applyMounts(machine: Machine, inputs: WantedSystem, peers: Peers): Promise<void> {
  const found = await observeMounts(machine, inputs);
  const plan = planMounts(inputs.mounts ?? [], found);
  await checkAhead(machine, inputs.mounts ?? [], found, plan);

  const work = (): Promise<void> => changeMounts(machine, inputs, found, plan);
  const role = startedMemo.read(await ledgerOf(machine))?.role;
  const isRunning = role && found.mounted.size > 0 && (await serviceStatus(machine, serviceOf(role))).running;
  if (isRunning && plan.inUse.length > 0)
    return disrupt({ machine, peers, role, why: `changing the mount at ${plan.inUse.join(", ")}` }, work);
  await work();
  if (isRunning) await finishEarlierReboot(machine, peers);
}

/** With its disk missing, a member would look like a node without data, and k3s would not survive a restart. */
export async function requireMounts(machine: Machine): Promise<void> {
  const reasons = (await savedMounts(machine)).map(
    async (mount) =>
      !(await mountedAt(machine, mount)) &&
      `k3s was left as it is, because ${mount.source} is not mounted at ${mount.path}. Run \`pulumi up --refresh\`.`,
  );
  refuse(machine, await Promise.all(reasons));
}
