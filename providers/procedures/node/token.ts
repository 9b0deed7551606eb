// After a rotation, a server starts only with the new token, and its config file has the old one until its own turn.
import { parseDocument } from "yaml";
import * as z from "zod";
import { passwordOf } from "../../../config/k3s-conventions";
import { progress, registerSecret } from "../../common/report";
import { stagedPath } from "../../host/artifacts/stage";
import { reconcile, undoChanges } from "../../host/changes";
import { storedToken } from "../../host/k3s/datastore";
import { renderConfig } from "../../host/k3s/files";
import { CONFIG_FILE, DROP_INS } from "../../host/k3s/paths";
import { restartService } from "../../host/k3s/service";
import { hasJoined, installOwner, startedMemo } from "../../host/k3s/state";
import { file, fileKind } from "../../ledger/file";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { withLockIfApiIsUp } from "../lock";
import type { Peers } from "../peers";
import { awaitNode, awaitOtherServers } from "../rollout/health";
import { reachServer, readyServer } from "../rollout/servers";

const TOKEN_FILE = `${DROP_INS}/30-token.yaml`;

/** Has k3s use this token from its next start, whatever its config file says. */
export async function overrideToken(machine: Machine, node: Target, token: string): Promise<void> {
  const override = file(TOKEN_FILE, renderConfig({ token }), { mode: "0600", exclusive: true });
  await reconcile(machine, installOwner(node, "token"), override);
}

export function dropTokenOverride(machine: Machine, node: Target): Promise<void> {
  return undoChanges(machine, installOwner(node, "token"));
}

async function tokenIn(machine: Machine, path: string): Promise<string | undefined> {
  const stdout = await machine.ask("reading the configured token", sh`cat ${path}`);
  const token = z.string().safeParse(parseDocument(stdout).get("token")).data;
  registerSecret(token);
  return token;
}

export function configuredToken(machine: Machine): Promise<string | undefined> {
  return tokenIn(machine, CONFIG_FILE);
}

export async function tokenOverride(machine: Machine): Promise<string | undefined> {
  return (await ledgerOf(machine)).saved(fileKind).has(TOKEN_FILE) ? tokenIn(machine, TOKEN_FILE) : undefined;
}

export interface RotatedToken {
  password: string;
  /** The file on the server that has it. */
  path: string;
}

/** The cluster's token, if it has been rotated since this server's config file was written. */
export async function findRotatedToken(machine: Machine, dataDir: string): Promise<RotatedToken | undefined> {
  const [override, configured, stored, ledger] = await Promise.all([
    tokenOverride(machine),
    configuredToken(machine),
    storedToken(machine, dataDir),
    ledgerOf(machine),
  ]);
  if (override) return { password: passwordOf(override), path: TOKEN_FILE };
  // k3s stores the configured token at each start, so after that only a rotation on this server makes them differ.
  const hasStartedWithConfig = Boolean(startedMemo.read(ledger)?.stamp);
  if (!hasStartedWithConfig || !stored || !configured || stored === passwordOf(configured)) return undefined;
  return { password: stored, path: `${dataDir}/server/token` };
}

/** The token that a server's next start would use, if that may be a newer one than it has stored. */
async function pendingToken(machine: Machine): Promise<string | undefined> {
  const isMidRestart = startedMemo.read(await ledgerOf(machine))?.stamp === "";
  return (await tokenOverride(machine)) ?? (isMidRestart ? configuredToken(machine) : undefined);
}

/** Whether the datastore is encrypted with it. A server that has yet to restart after a rotation stores the old one. */
export async function isClusterToken(servers: Machine[], dataDir: string, token: string): Promise<boolean> {
  const stored = await Promise.all(servers.map((machine) => storedToken(machine, dataDir)));
  const holders = servers.filter((_, index) => stored[index] === passwordOf(token));
  // A rotation changes the stored token on one server at once. Without one, a config file proves nothing.
  const isDisputed = stored.some((each) => each !== undefined && each !== passwordOf(token));
  const pending = await Promise.all(holders.map(isDisputed ? pendingToken : tokenOverride));
  return pending.some((each) => (each ?? token) === token);
}

/** Whether the node would restart with a token that the cluster was never given, as when `--target` skips the rotation. */
export async function awaitsRotation(machine: Machine, peers: Peers, token: string): Promise<boolean> {
  if (peers.alone || !(await hasJoined(machine)) || (await configuredToken(machine)) === token) return false;
  const servers = (await Promise.all(peers.servers.map(reachServer))).filter((api) => api !== undefined);
  const stored = await Promise.all(servers.map((api) => storedToken(api.machine, peers.dataDir)));
  const overrides = await Promise.all(servers.map((api) => tokenOverride(api.machine)));
  return stored.some(Boolean) && !stored.includes(passwordOf(token)) && !overrides.includes(token);
}

/** Whether a restart that was to give the server a new token was cut off, so that it may still run with the old one. */
export async function isBetweenTokens(machine: Machine): Promise<boolean> {
  const former = startedMemo.read(await ledgerOf(machine))?.before?.files[CONFIG_FILE];
  if (!former) return false;
  return (await tokenIn(machine, stagedPath(former.sha256))) !== (await configuredToken(machine));
}

/** A server accepts only the token that it started with, and its own commands send the one that it last stored. */
export async function restartIfTokenRotated(machine: Machine, peers: Peers, { inDoubt = false } = {}): Promise<void> {
  // After a restart that was cut off, the files no longer tell which token it runs with.
  const isMidRestart = inDoubt && startedMemo.read(await ledgerOf(machine))?.stamp === "";
  if (!isMidRestart && !(await findRotatedToken(machine, peers.dataDir))) return;
  const restart = async (): Promise<void> => {
    await awaitOtherServers(peers, machine);
    progress(machine.name, "restarting k3s with the rotated token");
    const started = await restartService(machine, "server", peers.startTimeout);
    await awaitNode(machine, peers, { ...started, role: "server" });
  };
  await withLockIfApiIsUp(peers, () => readyServer(peers), restart);
}
