import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { asOperator, sshCommand } from "../../../providers/ssh/ssh-command";

const host = "192.0.2.11";

test("a key from the stack is in a private file until it is discarded, and on no command line", () => {
  const { options, discard } = sshCommand({ host, privateKey: "first\r\nsecond" });
  const key = join(dirname(options[options.indexOf("-F") + 1]), "key");
  expect([readFileSync(key, "utf8"), statSync(key).mode & 0o777]).toEqual(["first\nsecond\n", 0o600]);
  expect(options.join(" ")).not.toContain("second");
  discard();
  expect(existsSync(dirname(key))).toBe(false);
});

test("a password is on no command line and in no variable, and only this login's ssh gets it, once", () => {
  const { options, env, discard } = sshCommand({ host, password: "it's $ecret" });
  // A shell with ssh's arguments stands for ssh, as the caller of the askpass program.
  const ask = (prompt, args = options) =>
    spawnSync("sh", ["-c", '"$SSH_ASKPASS" "$0"; exit', prompt, ...args], { env, encoding: "utf8" }).stdout;
  expect(JSON.stringify([options, env])).not.toContain("$ecret");
  expect(ask("Enter passphrase for key '/keys/password':")).toBe("");
  expect(ask("ops@bastion's password:", ["-W", `${host}:22`, "bastion"])).toBe("");
  expect(ask(`ops@${host}'s password:`)).toBe("it's $ecret\n");
  expect(ask("New password:")).toBe("");
  discard();
});

test("the agent's keys are offered when the stack's key file is not on this machine", () => {
  const isExclusive = (privateKeyFile) => {
    const { options, discard } = sshCommand({ host, privateKeyFile });
    discard();
    return options.includes("IdentitiesOnly=yes");
  };
  expect([__filename, "no/such/key"].map(isExclusive)).toEqual([true, false]);
});

test("the environment says who the operator is, and sends no direct node through a jump host", () => {
  const env = { K3S_SSH_USER: "ci", K3S_SSH_KEY_FILE: "key", K3S_SSH_PROXY_JUMP: "ci@bastion" };
  expect(asOperator({ host, user: "ops", privateKey: "text", proxyJump: "ops@bastion" }, env)).toEqual({
    host,
    user: "ci",
    privateKeyFile: "key",
    proxyJump: "ci@bastion",
  });
  expect(asOperator({ host }, env).proxyJump).toBeUndefined();
});

test("a password from the environment, which reaches every machine, is tried after the keys", () => {
  vi.stubEnv("K3S_SSH_PASSWORD", "for the nodes");
  const firstMethod = (password) => {
    const { options, discard } = sshCommand({ host, password });
    discard();
    return /PreferredAuthentications=(\w+)/.exec(options.join(" "))[1];
  };
  expect(["for the nodes", "its own"].map(firstMethod)).toEqual(["publickey", "password"]);
  vi.unstubAllEnvs();
});
