// The variables of k3s-io/k3s-ansible, and those that techno-tim/k3s-ansible shares with it.
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { whyUnknown } from "../ansible/values";
import { addManifest, translateAirgap, translateEndpoint, translateEnvironment, translateRegistries } from "./common";
import type { Flag } from "./flags";
import { flagsInMap, flagsInString } from "./flags";
import type { Source } from "./source";

function serviceEnvironment(source: Source): [string, unknown][] {
  return source.list("extra_service_envs").flatMap((line): [string, unknown][] => {
    const [, name, value = ""] = /^(\w+)=(.*)$/s.exec(typeof line === "string" ? line : "") ?? [];
    if (name) return [[name, value.replace(/^(["'])(.*)\1$/s, "$2")]];
    source.lose("extra_service_envs", whyUnknown(line) ?? "has a line that is not NAME=value");
    return [];
  });
}

/** The install script copies its own environment's settings for k3s to the service. */
function installEnvironment(source: Source): [string, unknown][] {
  return Object.entries(source.map("extra_install_envs")).filter(([name]) => {
    const from = `extra_install_envs ${name}`;
    if (/^(K3S|CONTAINERD)_|_PROXY$/i.test(name)) return true;
    if (/^INSTALL_K3S_(SKIP_|SELINUX_WARN|FORCE_RESTART|SYMLINK)/.test(name)) source.remark(from, "is not needed");
    else source.lose(from, "has no equivalent");
    return false;
  });
}

/** Gives the host's flags, weakest first. */
export function translateK3sAnsible(source: Source, servers: Source[]): Flag[] {
  source.set("version", "k3s_version");
  if (source.get("k3s_server_location") !== DEFAULT_DATA_DIRECTORY) source.set("dataDir", "k3s_server_location");
  source.set("userKubeconfig", "user_kubectl");
  if (!source.isOn("manage_firewall", true)) source.setOwn("prep.firewall", "manage_firewall", "keep");
  if (source.isOn("use_external_database")) source.set("datastore.type", "use_external_database", "external");
  translateEndpoint(source, source.firstOf("api_endpoint", "master_ip"), servers, source.known("api_port"));
  for (const path of source.role === "server" ? source.list("extra_manifests") : [])
    addManifest(source, "extra_manifests", source.localFile("extra_manifests", path, ["files", "."]));
  if (source.known("airgap_dir") !== undefined)
    translateAirgap(source, "airgap_dir", source.localFile("airgap_dir", source.get("airgap_dir")));
  translateRegistries(source, "registries_config_yaml");
  source.unusedReasons.push(
    [/^(systemd_dir|kubeconfig|cluster_context|retry_count|download_(retries|delay))$/, "is not needed"],
    [
      /^extra_(server|agent|node)_args$|^((server|agent)_)?config_yaml$|^extra_manifests$/,
      "has no effect on the hosts that have it",
    ],
  );

  const isServer = source.role === "server";
  const file = isServer ? source.firstOf("server_config_yaml", "config_yaml") : "agent_config_yaml";
  const line = isServer ? "extra_server_args" : source.firstOf("extra_agent_args", "extra_node_args");
  return [
    ...translateEnvironment(source, "extra_install_envs", installEnvironment(source)),
    ...translateEnvironment(source, "extra_service_envs", serviceEnvironment(source)),
    ...flagsInMap(source, file),
    ...flagsInString(source, line),
  ];
}
