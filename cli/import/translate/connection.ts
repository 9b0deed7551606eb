import { port } from "../../../config/values";
import { splitWords } from "../ansible/values";
import type { Source } from "./source";

/** Each setting's variables, the one that wins first. */
const LOGIN = {
  "ssh.user": ["ansible_ssh_user", "ansible_user"],
  "ssh.port": ["ansible_ssh_port", "ansible_port"],
  "ssh.privateKeyFile": ["ansible_ssh_private_key_file", "ansible_private_key_file"],
  "ssh.sudoPassword": ["ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"],
};

function jumpHost(option: string): string | undefined {
  const [, jump, command] = /^(?:(?:-J ?|-o ?ProxyJump[= ])(\S+)|-o ?ProxyCommand[= ]ssh (.+))$/i.exec(option) ?? [];
  const rest = command?.includes("-W %h:%p") ? command.replace(/-W %h:%p|(?<!\S)-q(?!\S)/g, "").trim() : undefined;
  return jump ?? (rest?.includes(" ") ? undefined : rest);
}

function translateSshArguments(source: Source, name: string): void {
  const given = source.known(name);
  if (typeof given !== "string") return;
  try {
    const options = splitWords(given)
      .join("\n")
      .split(/\n(?=-)/);
    for (const option of options.map((words) => words.replaceAll("\n", " "))) {
      const jump = jumpHost(option);
      if (jump) source.setOwn("ssh.proxyJump", name, jump);
      else
        source.note(`${name} ${/^-o ?\w+|^-\w/.exec(option)?.[0] ?? ""}`, "is not imported; put it in your ssh config");
    }
  } catch (error) {
    source.note(name, (error as Error).message);
  }
}

export function translateConnection(source: Source): void {
  const address = ["ansible_ssh_host", "ansible_host"].find((name) => source.get(name) !== undefined);
  if (address) source.setOwn("host", address);
  else source.setOwn("host", source.host.name, source.host.name);
  source.setOwn("role", source.host.name, source.role);
  for (const [path, names] of Object.entries(LOGIN)) {
    const name = names.find((candidate) => source.get(candidate) !== undefined);
    if (!name) continue;
    // 22 and "22" must be equal, for the hosts to share one setting.
    const value = source.get(name);
    source.setOwn(path, name, path === "ssh.port" ? (port.safeParse(value).data ?? value) : value);
  }
  translateSshArguments(source, "ansible_ssh_common_args");
  translateSshArguments(source, "ansible_ssh_extra_args");
  source.unusedReasons.push(
    [/^ansible_(ssh_)?pass(word)?$/, "is not supported; log in with a key"],
    [/^ansible_(python_interpreter|become|pipelining)$/, "is not needed"],
  );
}
