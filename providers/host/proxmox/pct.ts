// A container as its hypervisor sees it.
import { sha256 } from "../../common/fingerprint";
import { note } from "../../common/report";
import { waitUntil } from "../../common/wait";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { emit, sh } from "../../ssh/shell";
import { lockIn } from "./conf";
import type { Changes } from "./settings";

export const RESTART_SECONDS = 300;
const LOCK_SECONDS = 1800;

export interface Guest {
  /** As Latin-1, which keeps every byte. */
  conf: string;
  /** Absent while it is stopped. */
  running?: { machineId: string; bootId: string };
}

const confOf = (id: number): string => `/etc/pve/lxc/${id}.conf`;

/** Nothing when the container is not on this hypervisor. */
export async function observeGuest(hypervisor: Machine, id: number): Promise<Guest | undefined> {
  const output = await hypervisor.run(
    `looking at container ${id}`,
    sh`[ -d /etc/pve/lxc ] || { echo "/etc/pve is not mounted; is pve-cluster running?" >&2; exit 1; }
if [ -f ${confOf(id)} ]; then
  base64 -w 0 ${confOf(id)}; echo
  status=$(pct status ${id})
  [ "$status" != "status: running" ] || pct exec ${id} -- cat /proc/sys/kernel/random/boot_id /etc/machine-id
fi`,
  );
  if (output === "") return undefined;
  const [encoded = "", bootId, machineId = ""] = output.split("\n");
  return {
    conf: Buffer.from(encoded, "base64").toString("latin1"),
    running: bootId ? { machineId, bootId } : undefined,
  };
}

export function awaitUnlocked(hypervisor: Machine, id: number): Promise<void> {
  const explain = (): string => `If that task is dead, run \`pct unlock ${id}\` there.`;
  const wait = { node: hypervisor.name, what: `container ${id} to be unlocked`, seconds: LOCK_SECONDS, explain };
  return waitUntil(wait, async () => {
    const lock = lockIn(await hypervisor.run(`reading the lock of container ${id}`, sh`cat ${confOf(id)}`));
    if (lock) note(hypervisor.name, `waiting for container ${id}, which is locked for ${lock}`);
    return lock && `it is locked for ${lock}`;
  });
}

/** pmxcfs takes a rename within one folder, but no chmod, and would take `<digits>.conf` for another guest. */
export function rewriteConf(id: number, from: string, to: string): Script {
  const [path, next] = [confOf(id), `${confOf(id)}.k3s-pulumi-new`];
  return sh`mkdir -p /run/lock/lxc
(
  umask 027
  flock -w 60 8 && [ "$(sha256sum <${path})" = ${`${sha256(Buffer.from(from, "latin1"))}  -`} ] ||
    { echo ${`Proxmox is changing ${path} just now`} >&2; exit 1; }
  ${emit(Buffer.from(to, "latin1"))} >${next} && mv -f ${next} ${path} ||
    { rm -f ${next}; echo "/etc/pve is read-only while the Proxmox cluster has no quorum" >&2; exit 1; }
) 8>>${`/run/lock/lxc/pve-config-${id}.lock`}`;
}

export const restart = (id: number): Script => sh`pct reboot ${id} --timeout ${RESTART_SECONDS - 60}`;

export function setOptions(id: number, changes: Changes): Script {
  const entries = Object.entries(changes);
  const given = entries.flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
  const deleted = entries.flatMap(([name, value]) => (value ? [] : name));
  return sh`pct set ${id} ${given} ${deleted.length > 0 ? ["--delete", deleted.join(",")] : []}`;
}
