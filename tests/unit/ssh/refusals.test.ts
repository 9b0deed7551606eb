import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { loginError, Refused, Unreachable } from "../../../providers/ssh/login-errors";
import { unlessRefused } from "../../../providers/ssh/refusals";

const DENIED = "ops@w1: Permission denied (publickey).";
const HUNG_UP = "kex_exchange_identification: read: Connection reset by peer";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Gives the error, or "in", and whether ssh was run. */
async function tryLogin(login, stderr?: string, name = "w1") {
  const attempt = vi.fn(() => (stderr ? Promise.reject(loginError(name, login, stderr)) : Promise.resolve("in")));
  const outcome = await unlessRefused(name, login, attempt).catch((error) => error);
  return { outcome, tried: attempt.mock.calls.length > 0 };
}

test("a refused login is not tried again until sshd's penalty for it is over, but another key is", async () => {
  const login = { host: "192.0.2.1" };
  await tryLogin(login, DENIED);
  vi.advanceTimersByTime(5000);
  expect(await tryLogin(login)).toEqual({ outcome: expect.any(Refused), tried: false });
  expect(await tryLogin({ ...login, privateKeyFile: "other" })).toEqual({ outcome: "in", tried: true });
  vi.advanceTimersByTime(1000);
  expect(await tryLogin(login)).toEqual({ outcome: "in", tried: true });
});

test("an sshd that hangs up after a refusal is not called unreachable, until a login has worked", async () => {
  const login = { host: "192.0.2.2" };
  await tryLogin(login, DENIED);
  vi.advanceTimersByTime(60_000);
  expect((await tryLogin(login, HUNG_UP)).outcome.message).toContain("Permission denied");
  await tryLogin(login);
  expect((await tryLogin(login, HUNG_UP)).outcome).toBeInstanceOf(Unreachable);
});

test("a jump host that refused one node's login is not asked for the others", async () => {
  const [first, second] = ["192.0.2.3", "192.0.2.4"].map((host) => ({ host, proxyJump: "bastion" }));
  await tryLogin(first, "ops@bastion: Permission denied (publickey).\nConnection closed by UNKNOWN port 65535");
  const { outcome, tried } = await tryLogin(second, undefined, "w2");
  expect([outcome.message, tried]).toEqual([expect.stringMatching(/^w2: cannot log in to the jump host/), false]);
});
