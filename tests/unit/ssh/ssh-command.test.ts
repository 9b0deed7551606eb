import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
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
