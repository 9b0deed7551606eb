// The address that etcd has on record for a server. k3s does not start at any other.
import { parseDocument } from "yaml";
import * as z from "zod";
import { canonicalHost } from "../../../config/addresses";
import { formerClaimMemo } from "../../host/claim/claim";
import { CONFIG_FILE } from "../../host/k3s/paths";
import type { KubeNode } from "../../kubernetes/objects";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

/** Set while a server moves. Once a reset is begun, etcd may have either address, and only another one settles it. */
export const movingMemo = memo("moving", z.object({ from: z.string(), isResetBegun: z.boolean() }));

async function configuredAddress(machine: Machine): Promise<string | undefined> {
  const stdout = await machine.ask("reading the node's address", sh`grep '^node-ip:' ${CONFIG_FILE}`);
  const configured = z.string().safeParse(parseDocument(stdout).get("node-ip")).data?.split(",")[0];
  return configured ?? formerClaimMemo.read(await ledgerOf(machine))?.addresses[0];
}

/** The address that an etcd server has to leave for `wanted`; nothing when it is there already. */
export async function addressToLeave(
  machine: Machine,
  wanted: string,
  { node, isEdited }: { node?: KubeNode; isEdited: boolean },
): Promise<string | undefined> {
  const moving = movingMemo.read(await ledgerOf(machine));
  if (moving?.isResetBegun) return moving.from;
  const recorded =
    moving?.from ??
    node?.metadata.annotations["etcd.k3s.cattle.io/node-address"] ??
    (isEdited ? await configuredAddress(machine) : undefined);
  return recorded && canonicalHost(recorded) !== canonicalHost(wanted) ? recorded : undefined;
}
