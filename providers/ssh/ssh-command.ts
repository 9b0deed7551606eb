// How OpenSSH is called: our settings, in a private temporary folder, ahead of the user's own ssh config.
import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { localPath } from "../../config/local-path";
import type { Login } from "./target";

/** ssh prints this on stderr before each host key that it is shown. */
export const HOST_KEY_MARK = "k3s-pulumi-host-key";
const HOST_ALIAS = "k3s-pulumi-node";

/** Plain `refresh` and `destroy` see only stored config, so whoever runs them can say who they are here. */
export function asOperator(login: Login, env = process.env): Login {
  const key = env.K3S_SSH_KEY_FILE ? { privateKeyFile: env.K3S_SSH_KEY_FILE, privateKey: undefined } : {};
  return {
    ...login,
    ...key,
    user: env.K3S_SSH_USER || login.user,
    password: env.K3S_SSH_PASSWORD || login.password,
    sudoPassword: env.K3S_SUDO_PASSWORD || login.sudoPassword,
    proxyJump: login.proxyJump && (env.K3S_SSH_PROXY_JUMP || login.proxyJump),
  };
}

const configWord = (value: string): string => `"${value.replace(/["\\]/g, "\\$&")}"`;
const configPath = (path: string): string => configWord(path.replaceAll("%", "%%"));

/** A file rather than options, because only a file also reaches the ssh that connects to a jump host. */
function sharedConfig(folder: string, keyFile: string | undefined): string {
  return [
    "BatchMode yes",
    "ConnectTimeout 15",
    "ServerAliveInterval 10",
    "ServerAliveCountMax 3",
    // A connection that the user holds open to a jump host is used, as that may have taken a second factor.
    "ControlMaster no",
    "RequestTTY no",
    "RemoteCommand none",
    "ForwardAgent no",
    "ForwardX11 no",
    "UpdateHostKeys no",
    "CheckHostIP no",
    "LogLevel ERROR",
    "StrictHostKeyChecking accept-new",
    // New keys go into the first file, so the user's is consulted and never written.
    `UserKnownHostsFile ${configPath(join(folder, "seen"))} ${configPath(join(homedir(), ".ssh", "known_hosts"))}`,
    ...(keyFile ? [`IdentityFile ${configPath(keyFile)}`] : []),
    `Include ${configWord(join(homedir(), ".ssh", "config"))}`,
    "Include /etc/ssh/ssh_config",
    "",
  ].join("\n");
}

function hostKeyOptions(folder: string, hostKey: string | undefined): string[] {
  if (!hostKey) {
    return ["HostKeyAlgorithms=-*-cert-*", `KnownHostsCommand=/bin/sh -c "echo ${HOST_KEY_MARK} %t %K >&2"`];
  }
  writeFileSync(join(folder, "expected"), `${HOST_ALIAS} ${hostKey}\n`);
  const type = hostKey.split(" ")[0];
  return [
    "StrictHostKeyChecking=yes",
    `HostKeyAlias=${HOST_ALIAS}`,
    `HostKeyAlgorithms=^${type === "ssh-rsa" ? "rsa-sha2-512,rsa-sha2-256" : type}`,
    `UserKnownHostsFile=${configPath(join(folder, "expected"))}`,
    "GlobalKnownHostsFile=/dev/null",
    "VerifyHostKeyDNS=no",
    `KnownHostsCommand=/bin/sh -c "echo ${HOST_KEY_MARK} %t %K >&2"`,
  ];
}

/** Options on the command line do not reach a jump host's ssh, which so stays in batch mode. */
function passwordOptions(hasKey: boolean, password: string): string[] {
  // An agent full of keys could use up the server's tries before the password's turn. But the variable reaches every
  // machine, also those that take a key and must not be shown it.
  const keysFirst = hasKey || password === process.env.K3S_SSH_PASSWORD;
  const methods = keysFirst ? "publickey,password,keyboard-interactive" : "password,keyboard-interactive,publickey";
  return ["BatchMode=no", "NumberOfPasswordPrompts=1", `PreferredAuthentications=${methods}`];
}

/** Has ssh get the password from askpass.sh, which reads it from the folder. */
function passwordEnvironment(folder: string, password: string): NodeJS.ProcessEnv {
  writeFileSync(join(folder, "password"), `${password}\n`, { mode: 0o600 });
  return {
    ...process.env,
    SSH_ASKPASS: join(dirname(require.resolve("k3s-pulumi/package.json")), "providers/ssh/askpass.sh"),
    SSH_ASKPASS_REQUIRE: "force",
    K3S_PULUMI_LOGIN_FOLDER: folder,
  };
}

export interface SshCommand {
  /** Options, without the host. */
  options: string[];
  /** Absent when ssh needs no other environment than ours. */
  env?: NodeJS.ProcessEnv;
  /** Deletes the temporary files. ssh needs them only until it has logged in. */
  discard: () => void;
}

export function sshCommand(login: Login): SshCommand {
  const folder = mkdtempSync(join(tmpdir(), "k3s-pulumi-"));
  const discard = (): void => {
    rmSync(folder, { recursive: true, force: true });
    process.off("exit", discard);
  };
  process.setMaxListeners(0).on("exit", discard);

  const keyFile = login.privateKey ? join(folder, "key") : login.privateKeyFile && localPath(login.privateKeyFile);
  if (login.privateKey) {
    writeFileSync(join(folder, "key"), `${login.privateKey.replaceAll("\r\n", "\n").trim()}\n`, { mode: 0o600 });
  }
  writeFileSync(join(folder, "config"), sharedConfig(folder, keyFile));
  const hasKey = Boolean(keyFile && existsSync(keyFile));
  const settings = [
    ...hostKeyOptions(folder, login.hostKey),
    // A shared connection would skip the check of the host key.
    "ControlPath=none",
    // An agent full of other keys would use up the server's tries before ours is offered.
    ...(hasKey ? ["IdentitiesOnly=yes"] : []),
    ...(login.password ? passwordOptions(hasKey, login.password) : []),
  ];
  const options = [
    ...["-F", join(folder, "config")],
    ...settings.flatMap((setting) => ["-o", setting]),
    ...(login.user ? ["-l", login.user] : []),
    ...(login.port ? ["-p", String(login.port)] : []),
    ...(login.proxyJump ? ["-J", login.proxyJump] : []),
  ];
  return { options, env: login.password ? passwordEnvironment(folder, login.password) : undefined, discard };
}

/** What the user's ssh config makes of a host that may be an alias. It connects to nothing. */
export async function sshRoute(login: Login): Promise<{ hostname: string; proxied: boolean }> {
  const { options, discard } = sshCommand({ host: login.host, proxyJump: login.proxyJump });
  const { stdout } = await promisify(execFile)("ssh", [...options, "-G", "--", login.host]).finally(discard);
  return {
    hostname: /^hostname (.+)$/m.exec(stdout)?.[1] ?? login.host,
    proxied: /^proxy(jump|command) /m.test(stdout),
  };
}
