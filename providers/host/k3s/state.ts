// What a machine holds of k3s, and whether it runs.
import * as z from "zod";
import type { Role } from "../../../config/flags";
import { version } from "../../../config/version";
import type { Ledger } from "../../ledger/ledger";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import { ownerOf } from "../../ledger/subject";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import type { ServiceStatus } from "../os/service-manager";
import { serviceStatus } from "../os/services";
import { k3s, serviceOf } from "./paths";

export const role = z.enum(["server", "agent"]);

/** How a node gets into its cluster. It matters only without data, so changing it restarts nothing. */
export type Join = { server: string } | { "cluster-init": true } | Record<string, never>;

/** What k3s ran with before the restart that is under way. Each file waits in the staging directory, under its hash. */
const runningFiles = z.object({
  stamp: z.string(),
  version: z.string().optional(),
  files: z.record(
    z.string(),
    z.object({
      sha256: z.string(),
      mode: z.string(),
      reload: z.array(z.string()).optional(),
      exclusive: z.boolean().optional(),
    }),
  ),
});

export type RunningFiles = z.output<typeof runningFiles>;

/** Set once k3s has come up. The stamp is that of the files it started with, and empty while they are being changed. */
export const startedMemo = memo(
  "started",
  z.object({ role, stamp: z.string(), version: z.string().optional(), before: runningFiles.optional() }),
);

export const joinMemo = memo<Join>(
  "join",
  z.union([
    z.object({ server: z.string() }),
    z.object({ "cluster-init": z.literal(true) }),
    z.record(z.string(), z.never()),
  ]),
);

export async function hasJoined(machine: Machine): Promise<boolean> {
  return startedMemo.read(await ledgerOf(machine)) !== undefined;
}

export interface K3sState {
  unit: ServiceStatus;
  data?: "etcd" | "sqlite";
}

export async function k3sStateOf(machine: Machine, as: Role, dataDir: string): Promise<K3sState> {
  const db = `${dataDir}/server/db`;
  const look = sh`if [ -d ${db}/etcd/member/wal ]; then printf etcd; elif [ -f ${db}/state.db ]; then printf sqlite; fi`;
  const [unit, data] = await Promise.all([
    serviceStatus(machine, serviceOf(as)),
    machine.run("looking for k3s's data", look),
  ]);
  return { unit, data: data === "etcd" || data === "sqlite" ? data : undefined };
}

export const installOwner = (node: Target, ...part: string[]): string => ownerOf(node, "k3s", ...part);

/** Whether the server's removal from etcd was begun, which also keeps k3s from restarting by itself. */
export function hasBegunToLeave({ entries }: Ledger, node: Target): boolean {
  return entries.some(({ owners }) => owners.includes(installOwner(node, "leaving")));
}

/** The release of the binary that is in place; nothing when it is missing or does not run. */
export async function installedVersion(machine: Machine): Promise<string | undefined> {
  const stdout = await machine.ask("asking k3s for its version", sh`${k3s(machine)} --version`);
  return version.safeParse(/version (v\S+)/.exec(stdout)?.[1]).data;
}
