// After a rotation, a server starts only with the new token, and its config file has the old one until its own turn.
import { parseDocument } from "yaml";
import * as z from "zod";
import { progress, registerSecret } from "../../common/report";
import { reconcile, undoChanges } from "../../host/changes";
import { renderConfig } from "../../host/k3s/files";
import { DROP_INS } from "../../host/k3s/paths";
import { restartService } from "../../host/k3s/service";
import { installOwner } from "../../host/k3s/state";
import { file, fileKind } from "../../ledger/file";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import type { Peers } from "../peers";
import { awaitNode } from "../rollout/health";

export const TOKEN_FILE = `${DROP_INS}/30-token.yaml`;

/** Has k3s use this token from its next start, whatever its config file says. */
export async function overrideToken(machine: Machine, node: Target, token: string): Promise<void> {
  const override = file(TOKEN_FILE, renderConfig({ token }), { mode: "0600", exclusive: true });
  await reconcile(machine, installOwner(node, "token"), override);
}

export function dropTokenOverride(machine: Machine, node: Target): Promise<void> {
  return undoChanges(machine, installOwner(node, "token"));
}

export async function tokenOverride(machine: Machine): Promise<string | undefined> {
  if (!(await ledgerOf(machine)).saved(fileKind).has(TOKEN_FILE)) return undefined;
  const { stdout } = await machine.attempt("reading the rotated token", sh`cat ${TOKEN_FILE}`);
  const token = z.string().optional().parse(parseDocument(stdout).get("token"));
  registerSecret(token);
  return token;
}

/** A server accepts only the token that it started with, and its own commands send the one that it last stored. */
export async function restartIfTokenRotated(machine: Machine, peers: Peers): Promise<void> {
  if ((await tokenOverride(machine)) === undefined) return;
  progress(machine.name, "restarting k3s with the rotated token");
  const started = await restartService(machine, "server", peers.startTimeout);
  await awaitNode(machine, peers, { ...started, role: "server" });
}
