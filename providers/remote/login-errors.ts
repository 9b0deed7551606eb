import { Failure, indent } from "../report";
import { HOST_KEY_MARK } from "./ssh-command";
import type { Login } from "./target";

/** The machine did not answer, or the link to it broke. */
export class Unreachable extends Failure {}

/** sshd dropped the connection before the handshake, as it does when it is busy or still starting. */
export class Dropped extends Unreachable {}

/** Another machine answers at the address. */
export class HostKeyChanged extends Failure {}

export function hostKeyShown(stderr: string): string | undefined {
  return [...stderr.matchAll(new RegExp(`^${HOST_KEY_MARK} (?!NONE)(\\S+ \\S+)$`, "gm"))].at(-1)?.[1];
}

/** Turns what ssh or sudo printed into the cause and the way out. */
export function loginError(name: string, login: Login, stderr: string): Failure {
  const said = stderr.split(/\r?\n/).filter((line) => line.trim() && !line.startsWith(HOST_KEY_MARK));
  const who = `${login.user ? `${login.user}@` : ""}${login.host}`;
  const explain = (step: string, wayOut: string): string =>
    `${name}: ${step}:\n${indent(said.slice(-4).join("\n") || "the connection closed")}\n${wayOut}`;

  const shown = hostKeyShown(stderr);
  if (/Host key verification failed/.test(stderr) && shown) {
    const source = login.hostKey ? `this stack knows (${login.hostKey})` : "your known_hosts file has";
    return new HostKeyChanged(
      `${name}: the host key of ${login.host} is not the one that ${source}. It now shows:\n  ${shown}\n` +
        `If the machine was rebuilt, compare that with its /etc/ssh/*.pub, pin it as k3s:nodes.${name}.ssh.hostKey ` +
        "and run `pulumi up`. To move the node to another machine, give that machine a new name in k3s:nodes.",
    );
  }
  if (/sudo/.test(said.join("\n"))) {
    return new Failure(explain(`cannot become root as ${who}`, "Log in as root, or as a user who may run sudo."));
  }
  if (/Permission denied|Too many authentication failures|Host key verification failed/.test(stderr)) {
    const wayOut = "Check ssh.user and the key. K3S_SSH_USER and K3S_SSH_KEY_FILE override the stack's.";
    return new Failure(explain(`cannot log in to ${who}`, wayOut));
  }
  const message = explain(
    `cannot reach ${who} over SSH`,
    `Bring it back and run again. To carry on without it, set k3s:nodes.${name}.paused. If it is gone for good, ` +
      `remove it from k3s:nodes and list it in k3s:removal.lost (for destroy: K3S_LOST_NODES=${name}).`,
  );
  const failedOutright = /refused|timed out|No route|unreachable|resolve|connect failed/i.test(stderr);
  return failedOutright ? new Unreachable(message) : new Dropped(message);
}
