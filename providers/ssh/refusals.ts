// Logins that were refused. Since 9.8, sshd drops all connections from an address whose logins keep failing, and PAM may
// lock the account. So a refusal is not provoked again at once, and it stays the cause when sshd only hangs up.
import { Dropped, Refused, RefusedByJumpHost } from "./login-errors";
import type { Login } from "./target";

/** Longer than the 5 s that sshd charges for a failed login, so that its penalties never add up. */
const PAUSE_MS = 6000;
const LONGEST_PENALTY_MS = 600_000;

const refusals = new Map<string, { at: number; by: string; error: Refused }>();

/** A jump host's refusal holds for all the nodes behind it. */
function keysOf(login: Login): { node: string; jumpHost: string } {
  const { host, port, user, password, become, sudoPassword, proxyJump, privateKey, privateKeyFile } = login;
  const way = [proxyJump ?? host, privateKey, privateKeyFile];
  return {
    node: JSON.stringify([...way, host, port, user, password, become, sudoPassword]),
    jumpHost: JSON.stringify(way),
  };
}

export async function unlessRefused<T>(name: string, login: Login, attempt: () => Promise<T>): Promise<T> {
  const { node, jumpHost } = keysOf(login);
  const refusalWithin = (ms: number): Refused | undefined => {
    const last = [refusals.get(node), refusals.get(jumpHost)].find((one) => one && Date.now() - one.at < ms);
    return last && new Refused(name + last.error.message.slice(last.by.length));
  };
  const recent = refusalWithin(PAUSE_MS);
  if (recent) throw recent;
  try {
    const result = await attempt();
    refusals.delete(node);
    refusals.delete(jumpHost);
    return result;
  } catch (error) {
    if (error instanceof Refused)
      refusals.set(error instanceof RefusedByJumpHost ? jumpHost : node, { at: Date.now(), by: name, error });
    throw (error instanceof Dropped && refusalWithin(LONGEST_PENALTY_MS)) || error;
  }
}
