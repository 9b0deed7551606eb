// The variables of k3s-io/k3s-ansible, and those that techno-tim/k3s-ansible shares with it.
import { isIP } from "node:net";
import { basename, extname } from "node:path";
import { isMap } from "../../../config/values";
import { whyUnknown } from "../ansible/values";
import type { Source } from "./source";

const PROXY_KEYS = new Map(Object.entries({ HTTP_PROXY: "http", HTTPS_PROXY: "https", NO_PROXY: "noProxy" }));

export function translateEnvironment(source: Source, variable: string, entries: [string, unknown][]): void {
  for (const [name, value] of entries) {
    const bare = name.toUpperCase().replace(/^CONTAINERD_/, "");
    const key = PROXY_KEYS.get(bare);
    if (!key) source.note(`${variable} ${name}`, whyUnknown(name) ?? "has no equivalent");
    else source.set(["proxy", key], `${variable} ${name}`, value);
    if (key && bare !== name.toUpperCase()) source.set("proxy.containerdOnly", variable, true);
  }
}

export function translateRegistries(source: Source, variable: string): void {
  for (const [part, entries] of Object.entries(source.map(variable))) {
    if (!isMap(entries)) source.set(["registries", part], `${variable} ${part}`, entries);
    for (const [registry, settings] of Object.entries(isMap(entries) ? entries : {})) {
      source.set(["registries", part, registry], `${variable} ${part} ${registry}`, settings ?? {});
    }
  }
}

function notePath(source: Source, variable: string, path: unknown): void {
  if (typeof path !== "string" || /^[/~]/.test(path) || whyUnknown(path)) return;
  source.note(variable, "is a relative path, which is now relative to the Pulumi project");
}

function translateEndpoint(source: Source, servers: Source[]): void {
  const variable = source.has("api_endpoint") ? "api_endpoint" : "master_ip";
  const [host, port = 6443] = [source.known(variable), source.known("api_port")];
  if (typeof host !== "string") return;
  // A server's own address is the default, and unset it may pass to another server.
  if (Number(port) !== 6443)
    source.set("apiEndpoint", variable, `${isIP(host) === 6 ? `[${host}]` : host}:${Number(port)}`);
  else if (!servers.some((server) => server.valueAt("host") === host)) source.set("apiEndpoint", variable);
}

function translateLocalFiles(source: Source): void {
  for (const path of source.role === "server" ? source.list("extra_manifests").map(String) : []) {
    const name = basename(path, extname(path))
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .replace(/^-|-$/g, "");
    source.set(["addons", "manifests", name], "extra_manifests", path);
    notePath(source, "extra_manifests", path);
  }
  if (source.known("airgap_dir") === undefined) return;
  source.set("artifacts.folder", "airgap_dir");
  source.set("artifacts.airgapImages", "airgap_dir", true);
  source.note("airgap_dir", "must also contain k3s's sha256sum files; add them to the folder");
  notePath(source, "airgap_dir", source.get("airgap_dir"));
}

export function translateK3sAnsible(source: Source, servers: Source[]): void {
  source.set("version", "k3s_version");
  source.set("token", "token");
  source.set("dataDir", "k3s_server_location");
  source.set("userKubeconfig", "user_kubectl");
  if (!source.isOn("manage_firewall", true)) source.setOwn("prep.firewall", "manage_firewall", "keep");
  if (source.isOn("use_external_database")) source.set("datastore.type", "use_external_database", "external");
  translateEndpoint(source, servers);
  translateLocalFiles(source);
  translateRegistries(source, "registries_config_yaml");
  const environment = source.list("extra_service_envs").map((line): [string, unknown] => {
    const [name = "", value] = String(line).split(/=(.*)/s);
    return [value === undefined && !whyUnknown(name) ? "(a line without =)" : name, value];
  });
  translateEnvironment(source, "extra_service_envs", environment);
  source.unusedReasons.push(
    [/^(systemd_dir|kubeconfig|cluster_context|retry_count|download_(retries|delay))$/, "is not needed"],
    [/^extra_(server|agent)_args$|^(server|agent)_config_yaml$/, "has no effect on the hosts that have it"],
  );
}
