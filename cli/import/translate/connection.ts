import { BECOME_METHODS } from "../../../config/sections/ssh";
import { port } from "../../../config/values";
import { splitWords, whyUnknown } from "../ansible/values";
import type { Source } from "./source";

/** Each setting's variables, the one that wins first. */
const LOGIN = {
  "ssh.user": ["ansible_ssh_user", "ansible_user"],
  "ssh.port": ["ansible_ssh_port", "ansible_port"],
  "ssh.privateKeyFile": ["ansible_ssh_private_key_file", "ansible_private_key_file"],
  "ssh.password": ["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"],
};

/** Ansible prefers the variables that are named after the method in use. */
const becomePasswords = (method: string): string[] => [
  `ansible_${method}_pass`,
  `ansible_${method}_password`,
  "ansible_become_pass",
  "ansible_become_password",
];

/** `ssh -W %h:%p` with nothing that `-J` cannot say. */
function jumpInCommand(command: string): string | undefined {
  const rest = command.replace(/-o ?(StrictHostKeyChecking|UserKnownHostsFile)[= ]\S+|(?<!\S)-[qA](?!\S)/gi, "");
  const [, port] = /-p ?(\d+)/.exec(rest) ?? [];
  const [program, host, ...others] = rest
    .replace(/-W \[?%h\]?:%p|-p ?\d+/g, "")
    .trim()
    .split(/\s+/);
  const isJump = program === "ssh" && host && others.length === 0 && /-W \[?%h\]?:%p/.test(rest);
  return isJump ? host + (port ? `:${port}` : "") : undefined;
}

const SHORT_OPTIONS = new Map(Object.entries({ J: "ProxyJump", i: "IdentityFile", l: "User", p: "Port" }));
const OPTION_KEYS = new Map(
  Object.entries({
    proxyjump: "ssh.proxyJump",
    identityfile: "ssh.privateKeyFile",
    user: "ssh.user",
    port: "ssh.port",
  }),
);

/** Options that do not decide who logs in where. */
const TUNING =
  /^(-[ACqtTv46]+|Control\w+|ServerAlive\w+|Connect\w+|Compression|StrictHostKeyChecking|UserKnownHostsFile|CheckHostIP|ForwardAgent|IdentitiesOnly|LogLevel|TCPKeepAlive|BatchMode|GSSAPI\w+|PreferredAuthentications|PasswordAuthentication|PubkeyAuthentication|KbdInteractiveAuthentication)$/i;

function setLogin(source: Source, path: string, from: string, value: unknown): void {
  if (source.valueAt(path) !== undefined) return;
  // 22 and "22" must be equal, for the hosts to share one setting.
  if (path === "ssh.port") return source.setOwn(path, from, port.safeParse(value).data ?? value);
  source.setOwn(path, from, path === "ssh.privateKeyFile" ? source.localFile(from, value) : value);
}

function translateSshOption(source: Source, variable: string, option: string): void {
  const [, long, letter = "", value = ""] = /^(?:-o ?(\w+)[= ]*|-(\w) ?)(.*)$/s.exec(option) ?? [];
  const name = long ?? SHORT_OPTIONS.get(letter) ?? `-${letter}`;
  const from = `${variable} ${long ? `-o ${long}` : `-${letter}`}`;
  const jump = /^ProxyCommand$/i.test(name) ? jumpInCommand(value) : undefined;
  const path = jump ? "ssh.proxyJump" : OPTION_KEYS.get(name.toLowerCase());
  if (path) setLogin(source, path, from, jump ?? value);
  else if (TUNING.test(name)) source.remark(from, "is not imported; if you need it, put it in your ssh config");
  else source.lose(from, whyUnknown(option) ?? "is not imported; put it in your ssh config");
}

function translateSshArguments(source: Source, variable: string): void {
  const given = source.get(variable);
  if (typeof given !== "string") return;
  try {
    const options = splitWords(given)
      .join("\n")
      .split(/\n(?=-)/)
      .filter(Boolean);
    for (const words of options) translateSshOption(source, variable, words.replaceAll("\n", " "));
  } catch (error) {
    source.lose(variable, (error as Error).message);
  }
}

/** Without its collection, as in `community.general.doas`. */
function pluginOf(source: Source, variable: string): string {
  return (source.text(variable) ?? "").replace(/.*\./, "");
}

function translateBecome(source: Source): void {
  const variable = "ansible_become_method";
  const method = pluginOf(source, variable) || "sudo";
  if (!BECOME_METHODS.some((known) => known === method))
    source.lose(variable, "is not supported; log in as root, or as a user with sudo, doas or su");
  else if (method !== "sudo") source.setOwn("ssh.become", variable, method);
  const password = source.firstOf(...becomePasswords(method));
  if (source.get(password) !== undefined) setLogin(source, "ssh.sudoPassword", password, source.get(password));
}

export function translateConnection(source: Source): void {
  const address = source.firstOf("ansible_ssh_host", "ansible_host");
  if (source.get(address) !== undefined) source.setOwn("host", address);
  else source.setOwn("host", source.host.name, source.host.name);
  source.setOwn("role", source.host.name, source.role);
  for (const [path, names] of Object.entries(LOGIN)) {
    const name = source.firstOf(...names);
    if (source.get(name) !== undefined) setLogin(source, path, name, source.get(name));
  }
  translateBecome(source);
  for (const name of ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"])
    translateSshArguments(source, name);
  if (!/^(|ssh|smart|paramiko(_ssh)?)$/.test(pluginOf(source, "ansible_connection")))
    source.lose("ansible_connection", "is not supported; every node is reached by SSH");
  source.unusedReasons.push([
    /^ansible_(\w+_interpreter|(become|sudo)(_user)?|(ssh_)?(pipelining|host_key_checking|timeout|retries|transfer_method)|(remote_)?tmp|shell_\w+|s(cp|ftp)_\w+)$/,
    "is not needed",
  ]);
}
