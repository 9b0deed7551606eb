import { expect, test } from "vitest";
import { loginError } from "../../../providers/ssh/login-errors";

const login = { host: "192.0.2.11", user: "ops" };
const shown = "k3s-pulumi-host-key ssh-ed25519 NEW\n";
const viaJump = "\r\nConnection closed by UNKNOWN port 65535\r\n";

test.each([
  ["ssh: connect to host 192.0.2.11 port 22: Connection refused", "Unreachable", "removal.lost"],
  ["ssh: Could not resolve hostname sudo-lab: Name or service not known", "Unreachable", "cannot reach"],
  [`stdio forwarding failed${viaJump}`, "Unreachable", "cannot reach"],
  ["kex_exchange_identification: read: Connection reset by peer", "Dropped", "cannot reach"],
  [`kex_exchange_identification: read: Connection reset by peer${viaJump}`, "DroppedByJumpHost", "cannot reach"],
  [`${shown}ops@192.0.2.11: Permission denied (publickey).`, "Refused", "ssh-agent"],
  [`${shown}ops@192.0.2.11: Permission denied (publickey,password).`, "Refused", "set ssh.password"],
  [`ops@bastion: Permission denied (publickey).${viaJump}`, "RefusedByJumpHost", "ops@bastion"],
  [`${shown}Host key verification failed.`, "HostKeyChanged", "ssh-ed25519 NEW"],
  [`Host key verification failed.${viaJump}`, "Failure", "the jump host"],
  [`${shown}sh: 1: exec: sudo: not found`, "Failure", "cannot become root"],
  [`${shown}ops is not in the sudoers file.`, "Failure", "cannot become root"],
  [`${shown}Sorry, user ops is not allowed to execute '/bin/sh -c x' as root on w1.`, "Failure", "cannot become root"],
  [`${shown}PTY allocation request failed on channel 0`, "Failure", "PermitTTY"],
  [`${shown}doas: Operation not permitted`, "Failure", "cannot become root"],
  [`${shown}Password: \nsu: Permission denied`, "Failure", "cannot become root"],
  [`${shown}Password: \nsu: incorrect password`, "Refused", "su rejected the password"],
  [`${shown}Please login as the user "ubuntu" rather than the user "root".`, "Failure", '"ubuntu"'],
  ["command-line: line 0: Bad configuration option: knownhostscommand", "Failure", "OpenSSH 8.5"],
])("%j is a %s", (stderr, kind, words) => {
  const error = loginError("w1", login, stderr);
  expect(error.constructor.name).toBe(kind);
  expect(error.message).toMatch(/^w1: /);
  expect(error.message).toContain(words);
});

test("a jump host is told from the node by what OpenSSH 9.2 really prints", () => {
  const closed = "kex_exchange_identification: Connection closed by remote host";
  const denied = "ops@somewhere: Permission denied (publickey).\r\n";
  const kindOf = (stderr, more = {}) => loginError("w1", { ...login, ...more }, stderr).constructor.name;
  expect(kindOf(denied + closed)).toBe("RefusedByJumpHost");
  expect(kindOf(closed, { proxyJump: "bastion" })).toBe("DroppedByJumpHost");
  expect(kindOf(shown + denied, { proxyJump: "bastion" })).toBe("Refused");
});

test("a key file that is missing is named as the cause", () => {
  const { message } = loginError("w1", { ...login, privateKeyFile: "no/such/key" }, "Permission denied (publickey).");
  expect(message).toContain("no/such/key does not exist");
});
