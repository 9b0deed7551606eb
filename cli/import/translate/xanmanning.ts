// The variables of the role xanmanning.k3s (PyratLabs/ansible-role-k3s).
import { isMap } from "../../../config/values";
import { addManifest, translateEndpoint, translateEnvironment, translateRegistries } from "./common";
import type { Flag } from "./flags";
import { flagsInMap } from "./flags";
import type { Source } from "./source";

/** Names that only this role has. */
export const ROLE_VARIABLES = [
  "k3s_control_node",
  "k3s_release_version",
  "k3s_etcd_datastore",
  "k3s_registration_address",
  "k3s_server",
  "k3s_agent",
];

const NO_EQUIVALENT = {
  k3s_server_manifests_templates: "are templates; render them, and list the results in addons.manifests",
  k3s_server_pod_manifests_templates: "are templates; render them, and list the results in staticPods",
  k3s_server_pod_manifests_urls: "are not imported; download them, and list them in staticPods",
  k3s_server_config_yaml_d_files: "are templates; put their flags in serverConfig",
  k3s_agent_config_yaml_d_files: "are templates; put their flags in agentConfig",
};

function translateManifests(source: Source): void {
  const variable = "k3s_server_manifests_urls";
  for (const entry of source.list(variable)) {
    if (isMap(entry) && entry.url) addManifest(source, variable, entry.url, entry.filename);
    else source.lose(variable, "has an entry without a url");
  }
}

/** Gives the host's flags, weakest first. */
export function translateXanmanning(source: Source, servers: Source[], nodeCount: number): Flag[] {
  const isServer = source.role === "server";
  if (source.get("k3s_release_version") !== false) source.set("version", "k3s_release_version");
  source.set("token", "k3s_control_token");
  if (isServer && source.isOn("k3s_etcd_datastore")) source.set("datastore.type", "k3s_etcd_datastore", "etcd");
  if (nodeCount > 1 && !source.isOn("k3s_build_cluster", true))
    source.lose("k3s_build_cluster", "makes each host a cluster of its own; import one at a time");
  const port = servers[0]?.map("k3s_server")["https-listen-port"];
  translateEndpoint(source, source.firstOf("k3s_registration_address", "k3s_control_node_address"), servers, port);
  translateRegistries(source, "k3s_registries");
  if (isServer) translateManifests(source);
  for (const [name, why] of Object.entries(NO_EQUIVALENT)) if (source.list(name).length > 0) source.lose(name, why);
  source.expectUsual({ k3s_airgap: false, k3s_github_url: "https://github.com/k3s-io/k3s" }, "use artifacts");
  source.expectUsual({ k3s_start_on_boot: true, k3s_service_env_file: false }, "use prep.files for a drop-in");
  source.unusedReasons.push(
    [
      /^k3s_(become\w*|install_\w+|use_\w+|skip_\w+|state|api_url|build_cluster|primary_control_node)$/,
      "is not needed",
    ],
    [/^k3s_(server|etcd_datastore|server_manifests_urls)$/, "has no effect on the hosts that have it"],
  );

  // The role gives a server both maps, and lets a key of the agent's replace the server's whole.
  const maps = [...(isServer ? flagsInMap(source, "k3s_server") : []), ...flagsInMap(source, "k3s_agent")];
  return [
    ...translateEnvironment(source, "k3s_service_env_vars", Object.entries(source.map("k3s_service_env_vars"))),
    ...new Map(maps.map((flag) => [flag.name, flag])).values(),
    ...(source.isOn("k3s_debug") ? [{ name: "debug", value: true, from: "k3s_debug" }] : []),
  ];
}
