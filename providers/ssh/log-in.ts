import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import { Failure } from "../common/report";
import type { Connection } from "./connection";
import { DroppedByJumpHost, hostKeyShown, loginError } from "./login-errors";
import { RootShell } from "./root-shell";
import { sh } from "./shell";
import { sshCommand } from "./ssh-command";
import type { Login } from "./target";

const LOGIN_SECONDS = 60;

/** What `nologin`, and the root account of a cloud image, print before they hang up. */
const NO_SHELL = /^.*(account is currently not available|Please login as the user).*$/m;

/** Logins under way, by jump host. Those that only the user's ssh config names share one entry. */
const loggingIn = new Map<string | undefined, LimitFunction>();

/** Logs in and becomes root. A jump host that drops a login, as a low MaxStartups does, then gets fewer at a time. */
export function logIn(name: string, login: Login): Promise<Connection> {
  const limit = loggingIn.get(login.proxyJump) ?? pLimit(Infinity);
  loggingIn.set(login.proxyJump, limit);
  return limit(() =>
    startShell(name, login).catch((error: Error) => {
      const others = limit.activeCount - 1;
      if (error instanceof DroppedByJumpHost && others > 0) limit.concurrency = Math.min(limit.concurrency, others);
      throw error;
    }),
  );
}

/** The remote command is just `sh`, which every login shell can start. */
function startShell(name: string, login: Login): Promise<Connection> {
  const mark = randomBytes(12).toString("hex");
  const [prompt, ready] = [`${mark}-password`, `${mark}-ready`];
  const { options, discard } = sshCommand(login);
  const ssh = spawn("ssh", [...options, "-o", "ClearAllForwardings=yes", "--", login.host, "sh"]);
  let [stdout, stderr, prompts] = ["", "", 0];
  let timer: NodeJS.Timeout;

  return new Promise<Connection>((resolve, reject) => {
    const fail = (error: Error): void => {
      ssh.kill();
      reject(error);
    };
    const onClose = (): void => fail(loginError(name, login, `${stderr}\n${NO_SHELL.exec(stdout)?.[0] ?? ""}`));
    timer = setTimeout(() => fail(loginError(name, login, `${stderr}\nthe login timed out`)), LOGIN_SECONDS * 1000);
    ssh.on("error", (error) => fail(new Failure(`Cannot run ssh (${error.message}). Install OpenSSH 8.5 or later.`)));
    ssh.on("close", onClose);
    ssh.stdin.on("error", () => undefined);

    ssh.stderr.on("data", (chunk: Buffer) => {
      stderr += chunk.toString();
      if (!stderr.includes(prompt)) return;
      stderr = stderr.replace(prompt, "");
      if (login.sudoPassword !== undefined && prompts++ === 0) return void ssh.stdin.write(`${login.sudoPassword}\n`);
      const cause = prompts > 0 ? "sudo rejected the password" : "sudo asks for a password";
      fail(new Failure(`${name}: ${cause}. Set ssh.sudoPassword as a secret, or K3S_SUDO_PASSWORD.`));
    });

    // Banners and chatty profiles come before the mark, and are dropped.
    ssh.stdout.on("data", function awaitReady(chunk: Buffer) {
      stdout += chunk.toString();
      const connection = new RegExp(`${ready} (.*)\n`).exec(stdout)?.[1];
      if (connection === undefined) return;
      ssh.off("close", onClose).stdout.off("data", awaitReady);
      const hostKey = login.hostKey ?? hostKeyShown(stderr);
      if (!hostKey) return fail(new Failure(`${name}: ssh did not show the host key. Pin it as ssh.hostKey.`));
      resolve(new RootShell(name, ssh, hostKey, connection.split(" ")[2] ?? ""));
    });

    const start = sh`sh -c ${'echo "$0 $1"; exec sh'} ${ready} "$SSH_CONNECTION"`;
    ssh.stdin.write(
      `${sh`if [ "$(id -u)" = 0 ]; then exec ${start}; else exec sudo -S -p ${prompt} ${start}; fi`.toString()}\n`,
    );
  }).finally(() => {
    clearTimeout(timer);
    discard();
  });
}
