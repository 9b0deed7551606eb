// Reading a systemd unit as systemd does, as far as k3s's installers and their users write them.
import { basename } from "node:path/posix";
import { split } from "shlex";

export interface Directive {
  section: string;
  name: string;
  value: string;
}

export function directivesOf(text: string): Directive[] {
  const lines = text
    .replace(/^[ \t]*[#;].*\n?/gm, "")
    .replace(/\\\r?\n/g, " ")
    .split(/\r?\n/);
  let section = "Service";
  return lines.flatMap((line) => {
    section = /^\s*\[(.+)\]\s*$/.exec(line)?.[1] ?? section;
    const [, name, value = ""] = /^\s*(\w+)\s*=(.*)$/.exec(line) ?? [];
    return name ? [{ section, name, value: value.trim() }] : [];
  });
}

export function renderDirectives(directives: Directive[]): string {
  const sections = [...Map.groupBy(directives, ({ section }) => section)];
  const render = ({ name, value }: Directive): string => `${name}=${value}\n`;
  return sections.map(([section, own]) => `[${section}]\n${own.map(render).join("")}`).join("\n");
}

/** The values of a setting that adds up, with specifiers filled in. An empty one drops those before it. */
export function valuesOf(directives: Directive[], name: string, unit: string, hostname = ""): string[] {
  const specifiers: Record<string, string> = {
    "%%": "%",
    "%n": unit,
    "%N": basename(unit, ".service"),
    "%H": hostname,
  };
  const values = directives.filter((directive) => directive.name === name).map(({ value }) => value);
  return values
    .slice(values.lastIndexOf("") + 1)
    .map((value) => value.replace(/%[%nNH]/g, (specifier) => specifiers[specifier] ?? specifier));
}

export function inlineVariables(values: string[]): Record<string, string> {
  const assignments = values.flatMap((value) => split(value)).map((word) => /^(\w+)=(.*)$/s.exec(word));
  return Object.fromEntries(assignments.flatMap((found) => (found ? [[found[1] ?? "", found[2] ?? ""]] : [])));
}

/** Unlike in a shell or a dotenv file, an unquoted value runs to the end of its line, with any spaces and `#`. */
export function fileVariables(text: string): Record<string, string> {
  const assignment = /^[ \t]*(\w+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\[^]|[^"\\])*)"|((?:\\[^]|[^\r\n\\])*))/gm;
  const variables = [...text.matchAll(assignment)].map(([, name = "", single, double, bare = ""]) => [
    name,
    single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? bare.trimEnd().replace(/\\\n|\\(.)/g, "$1"),
  ]);
  return Object.fromEntries(variables) as Record<string, string>;
}

/** `$NAME` alone gives any number of words, and `${NAME}` is part of one. */
export function commandWords(command: string, env: Record<string, string>): string[] {
  return split(command).flatMap((word) => {
    if (/^\$\w+$/.test(word)) return split(env[word.slice(1)] ?? "");
    return word.replace(/\$\$|\$\{(\w+)\}/g, (_, name?: string) => (name ? (env[name] ?? "") : "$"));
  });
}

/** What the installers' units say, and ours says too or does not need. */
const USUAL = new RegExp(
  `^(${[
    "(Description|Documentation|Type|ExecStart|Environment|EnvironmentFile)=.*",
    "(Wants|After)=network(-online)?\\.target",
    "ExecStartPre=.*(modprobe (br_netfilter|overlay)|nm-cloud-setup.*)",
    "KillMode=process|Delegate=yes|User=root|TimeoutStartSec=0|Restart=always|RestartSec=5s?",
    "LimitNOFILE=(1048576|infinity)|(LimitNPROC|LimitCORE|TasksMax)=infinity",
    "WantedBy=multi-user\\.target",
  ].join("|")})$`,
);

/** What someone has added to a unit, other than flags and variables. */
export function ownDirectives(text: string): Directive[] {
  return directivesOf(text).filter(({ name, value }) => !USUAL.test(`${name}=${value}`));
}
