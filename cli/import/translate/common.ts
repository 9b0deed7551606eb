// Settings that several playbooks have, each under names of its own.
import { isIP } from "node:net";
import { basename, extname } from "node:path";
import { isMap } from "../../../config/values";
import { interfaceOf } from "../ansible/values";
import type { Flag } from "./flags";
import type { Source } from "./source";
import { asText } from "./source";

export const OFF = "has no effect, because its feature is disabled";

const PROXY_KEYS = new Map(Object.entries({ HTTP_PROXY: "http", HTTPS_PROXY: "https", NO_PROXY: "noProxy" }));

/** The variables from which k3s reads a flag. Most are named after it. */
const FLAG_VARIABLE =
  /^K3S_(TOKEN|TOKEN_FILE|AGENT_TOKEN|CLUSTER_INIT|DATA_DIR|DATASTORE_\w+|DEBUG|NODE_NAME|RESOLV_CONF|SELINUX)$/;
const RENAMED_FLAGS = new Map(
  Object.entries({
    K3S_CLUSTER_SECRET: "token",
    K3S_KUBECONFIG_MODE: "write-kubeconfig-mode",
    K3S_KUBECONFIG_OUTPUT: "write-kubeconfig",
    K3S_URL: "server",
  }),
);

/** Gives the entries that are flags. */
export function translateEnvironment(source: Source, variable: string, entries: [string, unknown][]): Flag[] {
  return entries.flatMap(([name, value]) => {
    const from = `${variable} ${name}`;
    const flag = RENAMED_FLAGS.get(name) ?? FLAG_VARIABLE.exec(name)?.[1]?.toLowerCase().replaceAll("_", "-");
    // An agent ignores the variables of a server, but would refuse their flags.
    const isIgnored = source.role === "agent" && /^(write-|datastore-|cluster-|agent-)/.test(flag ?? "");
    if (flag) return isIgnored ? [] : { name: flag, value, from };

    const bare = name.toUpperCase().replace(/^CONTAINERD_/, "");
    const key = PROXY_KEYS.get(bare);
    if (key) source.set(["proxy", key], from, value === "" ? null : value);
    else source.setOwn(["env", name], from, asText(value ?? ""));
    if (key && bare !== name.toUpperCase()) source.set("proxy.containerdOnly", variable, true);
    return [];
  });
}

export function translateRegistries(source: Source, variable: string): void {
  for (const [part, entries] of Object.entries(source.map(variable))) {
    if (!isMap(entries)) source.set(["registries", part], `${variable} ${part}`, entries);
    for (const [registry, settings] of Object.entries(isMap(entries) ? entries : {})) {
      source.set(["registries", part, registry], `${variable} ${part} ${registry}`, settings ?? {});
    }
  }
}

export function translateEndpoint(source: Source, variable: string, servers: Source[], port: unknown = 6443): void {
  const isOwn = (host: unknown): boolean =>
    servers.some((server) => [server.valueAt("host"), server.host.name].includes(host));
  // A server's own address is the default, and unset it may pass to another server.
  const given = source.get(variable);
  if (Number(port) === 6443 && (isOwn(given) || interfaceOf(given))) return;
  const host = source.known(variable);
  if (typeof host !== "string") return;
  const withPort = `${isIP(host) === 6 ? `[${host}]` : host}:${Number(port)}`;
  source.set("apiEndpoint", variable, Number(port) === 6443 ? host : withPort);
}

export function addManifest(source: Source, from: string, location: unknown, filename = location): void {
  const name = basename(String(filename), extname(String(filename)))
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
  source.set(["addons", "manifests", name], from, location);
}

export function translateAirgap(source: Source, variable: string, folder: unknown): void {
  source.set("artifacts.folder", variable, folder);
  source.set("artifacts.airgapImages", variable, true);
  source.remark(variable, "must also contain k3s's sha256sum files; add them to the folder");
}

/** A release that we cannot install is left out later, with a note. */
export function pinVersion(source: Source, addon: string, variable: string): void {
  source.set(["network", addon, "version"], variable);
}

export function translateTimezone(source: Source): void {
  const variable = source.firstOf("system_timezone", "ntp_timezone", "timezone");
  if (source.get(variable) === "Your/Timezone") source.remark(variable, "is the sample's placeholder");
  else source.setOwn("prep.timezone", variable);
}
