import { existsSync } from "node:fs";
import { localPath } from "../../config/local-path";
import { Failure, indent } from "../common/report";
import { HOST_KEY_MARK } from "./ssh-command";
import type { Login } from "./target";

/** The machine did not answer, or the link to it broke. */
export class Unreachable extends Failure {}

/** For a `catch` that takes a failure as an answer. A broken link is none, and asking again over it is in vain. */
export function unlessUnreachable<T>(answer: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof Unreachable) throw error;
    return answer;
  };
}

/** sshd dropped the connection before the handshake, as it does when it is busy or still starting. */
export class Dropped extends Unreachable {}

/** Dropped on the way through a jump host, which sees the logins of all the nodes behind it. */
export class DroppedByJumpHost extends Dropped {}

/** A key or a password was not accepted. */
export class Refused extends Failure {}

export class RefusedByJumpHost extends Refused {}

/** Another machine answers at the address. */
export class HostKeyChanged extends Failure {}

export function hostKeyShown(stderr: string): string | undefined {
  return [...stderr.matchAll(new RegExp(`^${HOST_KEY_MARK} (?!NONE)(\\S+ \\S+)$`, "gm"))].at(-1)?.[1];
}

/** ssh calls a jump host's pipe "UNKNOWN port 65535", but some releases leave that line out at our log level. */
export function endedAtJumpHost(login: Login, stderr: string): boolean {
  if (/UNKNOWN port 65535|Permission denied \([^]*kex_exchange_identification/.test(stderr)) return true;
  return login.proxyJump !== undefined && !hostKeyShown(stderr);
}

function hostKeyChanged(name: string, login: Login, shown: string): HostKeyChanged {
  const source = login.hostKey ? `this stack knows (${login.hostKey})` : "your known_hosts file has";
  return new HostKeyChanged(
    `${name}: the host key of ${login.host} is not the one that ${source}. It now shows:\n  ${shown}\n` +
      `If the machine was rebuilt, compare that with its /etc/ssh/*.pub, pin it as k3s:nodes.${name}.ssh.hostKey ` +
      `and run \`pulumi up\` (for destroy: K3S_LOST_NODES=${name}). ` +
      "If you are removing the node, list it in k3s:removal.lost. " +
      "To move the node to another machine, give that machine a new name in k3s:nodes.",
  );
}

export function passwordError(name: string, program: string, problem: "missing" | "rejected"): Refused {
  const whose = program === "su" ? "root's" : "a";
  const cause = problem === "missing" ? `${program} asks for ${whose} password` : `${program} rejected the password`;
  return new Refused(`${name}: ${cause}. Set ssh.sudoPassword as a secret, or K3S_SUDO_PASSWORD.`);
}

function keyAdvice({ privateKeyFile }: Login): string {
  const cause =
    privateKeyFile && !existsSync(localPath(privateKeyFile))
      ? `The key file ${privateKeyFile} does not exist.`
      : "Check ssh.user and the key; one with a passphrase must be in your ssh-agent.";
  return `${cause} K3S_SSH_USER and K3S_SSH_KEY_FILE override the stack's.`;
}

/** ssh names the methods that the server would have taken. */
function loginAdvice(login: Login, stderr: string): string {
  const takesPasswords = /Permission denied \(.*(password|keyboard-interactive)/.test(stderr);
  if (!login.password)
    return keyAdvice(login) + (takesPasswords ? " To log in with a password, set ssh.password." : "");
  return takesPasswords
    ? "Check ssh.user and ssh.password. K3S_SSH_USER and K3S_SSH_PASSWORD override the stack's."
    : `Its sshd takes no password. ${keyAdvice(login)}`;
}

const PENALTY_HINT =
  "If logins from your address have just failed, wait: since 9.8, sshd then hangs up for up to 10 minutes. Or it is down. ";

/** Turns what ssh, sudo, doas or su printed into the cause and what to do. */
export function loginError(name: string, login: Login, stderr: string): Failure {
  const isNoise = (line: string): boolean =>
    line.startsWith(HOST_KEY_MARK) || /^Connection to \S+ closed\.$/.test(line);
  const said = stderr.split(/[\r\n]+/).filter((line) => line.trim() && !isNoise(line));
  const who = `${login.user ? `${login.user}@` : ""}${login.host}`;
  const explain = (step: string, advice: string): string =>
    `${name}: ${step}:\n${indent(said.slice(-4).join("\n") || "the connection closed")}\n${advice}`;

  const shown = hostKeyShown(stderr);
  if (stderr.includes("Host key verification failed")) {
    if (shown) return hostKeyChanged(name, login, shown);
    const advice = "If it was rebuilt, remove its old key from your known_hosts file with `ssh-keygen -R`.";
    return new Failure(explain(`the jump host on the way to ${who} shows another host key`, advice));
  }
  if (/PTY allocation request failed|(stty|setsid|base64): .*not found/.test(stderr)) {
    const advice =
      "It takes a terminal there, with stty, setsid and base64. Allow one (PermitTTY in sshd_config, and no `no-pty` " +
      "on the key), or use a sudo without requiretty.";
    return new Failure(explain(`cannot become root as ${who}`, advice));
  }
  const [, rejecting] = /\b(su|doas): (Authentication fail|incorrect password)/.exec(stderr) ?? [];
  if (rejecting) return passwordError(name, rejecting, "rejected");
  if (/(^|: )(sudo|sudo-rs|doas|su):\s|sudoers|(run|execute) .*(sudo|as root)/m.test(stderr)) {
    const advice = `Log in as root, or as a user who may run ${login.become ?? "sudo"}. ssh.become chooses sudo, doas or su.`;
    return new Failure(explain(`cannot become root as ${who}`, advice));
  }
  if (/Permission denied \(/.test(stderr) && endedAtJumpHost(login, stderr)) {
    const advice = "A jump host gets your keys and never ssh.password. K3S_SSH_PROXY_JUMP overrides the stack's.";
    return new RefusedByJumpHost(explain("cannot log in to the jump host", advice));
  }
  if (/Permission denied|Too many authentication failures/.test(stderr)) {
    return new Refused(explain(`cannot log in to ${who}`, loginAdvice(login, stderr)));
  }
  if (/Bad configuration option|bad configuration options|Bad owner or permissions/.test(stderr)) {
    return new Failure(explain("ssh refuses its configuration", "Fix your ssh config, and use OpenSSH 8.5 or later."));
  }
  if (/account is currently not available|Please login as|[Pp]assword (has expired|change required)/.test(stderr)) {
    return new Failure(explain(`${who} has no login shell`, "Log in by hand to see why, or use another ssh.user."));
  }
  const step = `cannot reach ${who} over SSH`;
  const advice =
    `Bring it back and run again. To continue without it, set k3s:nodes.${name}.paused. If it is permanently lost, ` +
    `remove it from k3s:nodes and list it in k3s:removal.lost (for destroy: K3S_LOST_NODES=${name}).`;
  if (/refused|timed out|No route|unreachable|resolve|(connect|forwarding) failed/i.test(stderr)) {
    return new Unreachable(explain(step, advice));
  }
  const message = explain(step, PENALTY_HINT + advice);
  return endedAtJumpHost(login, stderr) ? new DroppedByJumpHost(message) : new Dropped(message);
}
