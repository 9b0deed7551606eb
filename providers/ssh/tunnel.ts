// A local port that leads to the API through a server's SSH.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import pRetry from "p-retry";
import * as z from "zod";
import { Failure } from "../common/report";
import { Dropped, endedAtJumpHost, loginError } from "./login-errors";
import { asOperator, sshCommand } from "./ssh-command";
import { target } from "./target";

export const TUNNEL_VARIABLE = "K3S_PULUMI_TUNNEL";

export const tunnel = z.object({
  through: target,
  localPort: z.number(),
  /** The API's `host:port`, as the server sees it. */
  api: z.string(),
  /** As PEM in base64. */
  certificate: z.string(),
  key: z.string(),
});

export type Tunnel = z.output<typeof tunnel>;

const POLL_MS = 100;

/** An ssh whose input and output are one connection to the API. */
function forward({ through, api }: Tunnel): ChildProcessWithoutNullStreams {
  const login = asOperator(through.ssh);
  const { options, env, discard } = sshCommand(login);
  const ssh = spawn("ssh", [...options, "-W", api, "--", login.host], { env });
  ssh.stdin.on("error", () => undefined);
  ssh.stdout.once("data", discard);
  return ssh.on("close", discard).on("error", discard);
}

/** Fails with the cause when the tunnel would not work. The Kubernetes client would only see a closed connection. */
export function probeTunnel(settings: Tunnel): Promise<void> {
  const { name, ssh: login } = settings.through;
  const attempt = async (): Promise<void> => {
    const ssh = forward(settings);
    ssh.stdin.end();
    const [stderr, [status]] = await Promise.all([text(ssh.stderr), once(ssh, "close") as Promise<[number]>]);
    if (status === 0) return;
    if (!/stdio forwarding failed/.test(stderr) || endedAtJumpHost(login, stderr)) {
      throw loginError(name, asOperator(login), stderr);
    }
    throw new Failure(
      `${name}: SSH works, but cannot forward to the API at ${settings.api}. ` +
        "Check that k3s runs there, and that its sshd has AllowTcpForwarding.",
    );
  };
  return pRetry(attempt, { retries: 4, minTimeout: 250, shouldRetry: ({ error }) => error instanceof Dropped });
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Serves the port for as long as the process `user` lives, and then ends this one. */
export function serveTunnel(settings: Tunnel, user: number, ready: () => void): void {
  const open = new Set<ChildProcessWithoutNullStreams>();
  const server = createServer({ noDelay: true }, (socket) => {
    const ssh = forward(settings);
    open.add(ssh);
    ssh.stderr.resume();
    ssh.on("close", () => open.delete(ssh) && socket.end());
    socket.on("error", () => undefined).on("close", () => ssh.kill());
    socket.pipe(ssh.stdin);
    ssh.stdout.pipe(socket);
  });
  // Another run's tunnel to this cluster may hold the port. It serves us too, and we take over when it ends.
  const listen = (): void => void server.listen(settings.localPort, "127.0.0.1");
  server.on("error", () => setTimeout(listen, POLL_MS));
  void once(server, "listening").then(ready, ready);
  listen();

  setInterval(() => {
    if (isRunning(user)) return;
    for (const ssh of open) ssh.kill();
    process.exit(0);
  }, POLL_MS);
}
