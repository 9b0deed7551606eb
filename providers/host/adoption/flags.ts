// What k3s makes of its environment, its config files and its command line.
import type { Role } from "../../../config/flags";
import { FLAG_TYPES } from "../../../config/flags";
import known from "../../../config/k3s-flags.json";
import { parseYaml } from "../../../config/yaml-file";
import { CONFIG_FILE } from "../k3s/paths";

/** Every flag as the list of its values, which is what k3s makes of its files too. */
export type FlagLists = Record<string, string[]>;

const SHORT = new Map(
  Object.entries({ t: "token", s: "server", d: "data-dir", i: "node-ip", o: "write-kubeconfig", c: "config" }),
);

/** Only some flags have a variable. k3s ignores one such as K3S_NODE_IP. */
const VARIABLES = new Map(
  Object.entries({
    K3S_AGENT_TOKEN: "agent-token",
    K3S_AGENT_TOKEN_FILE: "agent-token-file",
    K3S_CLUSTER_INIT: "cluster-init",
    K3S_CLUSTER_RESET: "cluster-reset",
    K3S_CONFIG_FILE: "config",
    K3S_DATA_DIR: "data-dir",
    K3S_DATASTORE_CAFILE: "datastore-cafile",
    K3S_DATASTORE_CERTFILE: "datastore-certfile",
    K3S_DATASTORE_ENDPOINT: "datastore-endpoint",
    K3S_DATASTORE_KEYFILE: "datastore-keyfile",
    K3S_DEBUG: "debug",
    K3S_KUBECONFIG_GROUP: "write-kubeconfig-group",
    K3S_KUBECONFIG_MODE: "write-kubeconfig-mode",
    K3S_KUBECONFIG_OUTPUT: "write-kubeconfig",
    K3S_LB_SERVER_PORT: "lb-server-port",
    K3S_NODE_NAME: "node-name",
    K3S_RESOLV_CONF: "resolv-conf",
    K3S_SELINUX: "selinux",
    K3S_SYSTEM_DEFAULT_REGISTRY: "system-default-registry",
    K3S_TOKEN: "token",
    K3S_TOKEN_FILE: "token-file",
    K3S_URL: "server",
    K3S_VPN_AUTH: "vpn-auth",
    K3S_VPN_AUTH_FILE: "vpn-auth-file",
  }),
);

export const standsForFlag = (variable: string): boolean => VARIABLES.has(variable);

const isBooleanWord = (word = ""): boolean => word === "true" || word === "false";

function flagsOfArguments(words: string[]): [string, string][] {
  const flags: [string, string][] = [];
  for (let index = 0; index < words.length; index++) {
    const [, given, attached] = /^--?([^=]+)(?:=(.*))?$/s.exec(words[index] ?? "") ?? [];
    if (!given) continue;
    const name = SHORT.get(given) ?? given;
    const next = words[index + 1];
    // One that we do not know may be a switch. A Node's annotation has a switch's value as the next word.
    const isSwitch = FLAG_TYPES[name] ? FLAG_TYPES[name] === "bool" && !isBooleanWord(next) : /^-/.test(next ?? "-");
    flags.push([name, attached ?? (isSwitch ? "true" : (words[++index] ?? ""))]);
  }
  return flags;
}

/** The file that k3s reads, with its `.d` folder. Here alone the environment beats the command line. */
export function configFileOf(env: Record<string, string>, words: string[]): string {
  return env.K3S_CONFIG_FILE || flagsOfArguments(words).find(([name]) => name === "config")?.[1] || CONFIG_FILE;
}

function flagsOfFiles(texts: string[]): FlagLists {
  const flags: FlagLists = {};
  for (const [key, value] of texts.flatMap((text) => Object.entries(parseYaml(text, { schema: "failsafe" }) || {}))) {
    const bare = key.replace(/\+$/, "");
    const name = SHORT.get(bare) ?? bare;
    flags[name] = [...(key === bare ? [] : (flags[name] ?? [])), ...[value ?? ""].flat().map(String)];
  }
  return flags;
}

function settled(name: string, values: string[]): string[] {
  if (FLAG_TYPES[name] === "list") return values.filter(Boolean);
  const last = values.at(-1);
  if (!last) return [];
  return FLAG_TYPES[name] === "bool" ? [String(/^(1|t|true|y|yes|on)$/i.test(last))] : [last];
}

/**
 * The environment is beaten by the files, and they by the command line, whose lists add to theirs.
 * Flags of the other role have no effect, and are left out.
 */
export function effectiveFlags(role: Role, env: Record<string, string>, configs: string[], words: string[]): FlagLists {
  const given = flagsOfFiles(configs);
  for (const [name, value] of flagsOfArguments(words)) given[name] = [...(given[name] ?? []), value];
  for (const [variable, name] of VARIABLES) given[name] ??= [env[variable] ?? ""];
  const ofOtherRole = known[role === "agent" ? "server" : "agent"];
  const flags = Object.entries(given).map(([name, values]): [string, string[]] => [name, settled(name, values)]);
  return Object.fromEntries(flags.filter(([name, values]) => values.length > 0 && !Object.hasOwn(ofOtherRole, name)));
}

/** The items of a flag that k3s also splits at commas. */
export const itemsOf = (values: string[] = []): string[] =>
  values.flatMap((value) => value.split(",").map((item) => item.trim())).filter(Boolean);
