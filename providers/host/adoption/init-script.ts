// Reading an OpenRC script, as far as k3s's installer, Alpine's package and k3s-pulumi write them.
import { split } from "shlex";
import { INIT_SCRIPTS, LAUNCHER, openrc } from "../os/openrc";
import { fileVariables } from "./unit";

/** What a service runs, and the files that say so. */
export interface Service {
  commandLine: string[];
  env: Record<string, string>;
  unitPaths: string[];
  envPaths: string[];
}

const variablesOf = (text = ""): Record<string, string> => fileVariables(text.replace(/^[ \t]*export[ \t]+/gm, ""));

export function readInitScript(name: string, files: Map<string, string>): Service {
  const [path, settingsPath] = [`${INIT_SCRIPTS}/${name}`, `/etc/conf.d/${name}`];
  const [script = "", settings = ""] = [files.get(path), files.get(settingsPath)];
  const sourced = [...script.matchAll(/(?:^|\s)(?:\.|source|sourcex)[ \t]+(\/[^\s;]+)/g)].map(([, file = ""]) => file);
  const envPaths = script.includes(LAUNCHER) ? [openrc.filesOf(name).environment] : sourced;
  const env = variablesOf(settings.match(/^[ \t]*export[ \t].*$/gm)?.join("\n"));
  for (const file of envPaths) Object.assign(env, variablesOf(files.get(file)));

  // OpenRC fills in the variables first, and then has a shell read the result.
  const variables = { ...variablesOf(settings), ...variablesOf(script), ...env };
  const expanded = `${variables.command ?? ""} ${variables.command_args ?? ""}`.replace(
    /\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})/g,
    (_, bare?: string, braced?: string, fallback?: string) => variables[bare ?? braced ?? ""] || (fallback ?? ""),
  );
  const words = split(expanded.replaceAll("\\\n", "").replace(/\s\d?>>?\s*\S+/g, ""));
  return {
    commandLine: words.slice(words.indexOf(LAUNCHER) + 1),
    env,
    unitPaths: [path, settingsPath, `/etc/logrotate.d/${name}`].filter((one) => files.has(one)),
    envPaths,
  };
}
