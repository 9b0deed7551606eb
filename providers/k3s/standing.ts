// Where a machine stands with k3s: what it holds, and whether it runs.
import * as z from "zod";
import { role } from "../cluster/peers";
import { ledgerOf } from "../ledger/ledger";
import { memo } from "../ledger/memo";
import type { FoundUnit } from "../ledger/unit";
import { observeUnit } from "../ledger/unit";
import type { Machine } from "../remote/machine";
import { sh } from "../remote/shell";
import type { Join } from "./files";
import { unitOf } from "./layout";

/** Set once k3s has come up. The stamp is that of the files it started with, and empty while they are being changed. */
export const startedMemo = memo("started", z.object({ role, stamp: z.string() }));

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

export interface Standing {
  unit: FoundUnit;
  data?: "etcd" | "sqlite";
}

export async function standingOf(machine: Machine, as: "server" | "agent", dataDir: string): Promise<Standing> {
  const db = `${dataDir}/server/db`;
  const look = sh`if [ -d ${db}/etcd/member/wal ]; then printf etcd; elif [ -f ${db}/state.db ]; then printf sqlite; fi`;
  const [unit, data] = await Promise.all([
    observeUnit(machine, unitOf(as)),
    machine.run("looking for k3s's data", look),
  ]);
  return { unit, data: data === "etcd" || data === "sqlite" ? data : undefined };
}
