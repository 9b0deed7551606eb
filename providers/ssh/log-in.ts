import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import { Failure } from "../common/report";
import { ASKS_FOR_TERMINAL, becomePassword, becomeRoot, needsTerminal, promptsIn, READY } from "./become";
import type { Connection } from "./connection";
import { DroppedByJumpHost, hostKeyShown, loginError, passwordError } from "./login-errors";
import { unlessRefused } from "./refusals";
import { RootShell } from "./root-shell";
import { sshCommand } from "./ssh-command";
import type { Login } from "./target";
import { routeKey } from "./target";
import { runOneLine, TERMINAL_OPTIONS } from "./terminal";

const LOGIN_SECONDS = 60;

/** What `nologin`, and the root account of a cloud image, print before they hang up. */
const NO_SHELL = /^.*(account is currently not available|Please login as the user).*$/m;

/** Logins under way, by jump host. Those that only the user's ssh config names share one entry. */
const loggingIn = new Map<string | undefined, LimitFunction>();

/** The machines that have turned out to need a terminal. */
const askedForTerminal = new Set<string>();

class TerminalWanted extends Error {}

/** Logs in and becomes root. A jump host that drops a login, as a low MaxStartups does, then gets fewer at a time. */
export function logIn(name: string, login: Login): Promise<Connection> {
  const limit = loggingIn.get(login.proxyJump) ?? pLimit(Infinity);
  loggingIn.set(login.proxyJump, limit);
  return limit(() =>
    unlessRefused(name, login, () => reachRoot(name, login)).catch((error: Error) => {
      const others = limit.activeCount - 1;
      if (error instanceof DroppedByJumpHost && others > 0) limit.concurrency = Math.min(limit.concurrency, others);
      throw error;
    }),
  );
}

async function reachRoot(name: string, login: Login): Promise<Connection> {
  try {
    return await startShell(name, login, needsTerminal(login) || askedForTerminal.has(routeKey(login)));
  } catch (error) {
    if (!(error instanceof TerminalWanted)) throw error;
    askedForTerminal.add(routeKey(login));
    return startShell(name, login, true);
  }
}

/** Without a terminal the remote command is just `sh`, which every login shell can start. */
function startShell(name: string, login: Login, onTerminal: boolean): Promise<Connection> {
  const mark = randomBytes(12).toString("hex");
  const marks = { raw: `${mark}-raw`, prompt: `${mark}-password`, ready: `${mark}-ready` };
  const { options, env, discard } = sshCommand(login);
  const [terminal, command] = onTerminal ? [TERMINAL_OPTIONS, runOneLine(marks.raw).toString()] : [[], "sh"];
  const ssh = spawn("ssh", [...options, ...terminal, "-o", "ClearAllForwardings=yes", "--", login.host, command], {
    env,
  });
  let [stdout, stderr, hasStarted, hasAnswered] = ["", "", false, false];
  let timer: NodeJS.Timeout;

  // A terminal has the machine's errors among its output. Banners and chatty profiles come before the first mark.
  const fromMachine = (): string =>
    onTerminal ? (stdout.split(marks.raw).at(-1) ?? "") : (NO_SHELL.exec(stdout)?.[0] ?? "");
  const printed = (): string => `${stderr}\n${fromMachine()}`;

  return new Promise<Connection>((resolve, reject) => {
    const fail = (error: Error): void => {
      ssh.kill();
      reject(error);
    };
    const explain = (more = ""): Error => loginError(name, login, printed().replaceAll(marks.prompt, "") + more);

    function start(): void {
      hasStarted = true;
      ssh.stdin.write(`${becomeRoot(login, marks, onTerminal).toString()}\n`);
    }

    function answerPrompt(): void {
      const [program, again] = promptsIn(printed(), login, marks);
      if (!program || (hasAnswered && !again)) return;
      const password = becomePassword(login);
      if (again || password === undefined) return fail(passwordError(name, program, again ? "rejected" : "missing"));
      hasAnswered = true;
      ssh.stdin.write(`${password}\n`);
    }

    function onError(chunk: Buffer): void {
      stderr += chunk.toString();
      if (!onTerminal) answerPrompt();
    }

    function onOutput(chunk: Buffer): void {
      stdout += chunk.toString();
      if (!hasStarted) return stdout.includes(marks.raw) ? start() : undefined;
      const connection = new RegExp(`${marks.ready}${READY} (.*)\r?\n`).exec(stdout)?.[1];
      if (connection === undefined) return answerPrompt();
      ssh.off("close", onClose).stdout.off("data", onOutput);
      ssh.stderr.off("data", onError).resume();
      const hostKey = login.hostKey ?? hostKeyShown(stderr);
      if (!hostKey) return fail(new Failure(`${name}: ssh did not show the host key. Pin it as ssh.hostKey.`));
      resolve(new RootShell(name, ssh, hostKey, connection.split(" ")[2] ?? "", onTerminal));
    }

    function onClose(): void {
      fail(!onTerminal && ASKS_FOR_TERMINAL.test(stderr) ? new TerminalWanted() : explain());
    }

    timer = setTimeout(() => fail(explain("\nthe login timed out")), LOGIN_SECONDS * 1000);
    ssh.on("error", (error) => fail(new Failure(`Cannot run ssh (${error.message}). Install OpenSSH 8.5 or later.`)));
    ssh.on("close", onClose);
    ssh.stdin.on("error", () => undefined);
    ssh.stderr.on("data", onError);
    ssh.stdout.on("data", onOutput);
    if (!onTerminal) start();
  }).finally(() => {
    clearTimeout(timer);
    discard();
  });
}
