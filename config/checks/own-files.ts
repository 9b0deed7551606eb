// The paths that k3s-pulumi writes itself, which `prep.files` may therefore not name.
import type { ClusterConfig, NodeConfig } from "../cluster";
import { staticPodFile } from "../k3s-conventions";
import { auditNeeds, oidcNeeds } from "../needs/api-server";
import { registryNeeds } from "../needs/container-runtime";
import type { NeedsOf } from "../needs/needs";
import { proxyNeeds } from "../needs/proxy";
import { REMOVAL_HOOK_FILE } from "../needs/runtime";
import { RESOLV_CONF } from "../resolvers";

const CONFIG_FILE = "/etc/rancher/k3s/config.yaml";
const TIME_SERVICE_FILES = ["chrony/chrony", "chrony", "ntpsec/ntp", "ntp", "openntpd/ntpd", "ntpd"].map(
  (name) => `/etc/${name}.conf`,
);
const LEDGER = /^\/var\/lib\/k3s-pulumi(\/|$)/;

/** Each path with what to use instead. */
function ownFiles(cluster: ClusterConfig, node: NodeConfig): Map<string, string> {
  const isServer = node.role === "server";
  const service = isServer ? "k3s" : "k3s-agent";
  const unit = `/etc/systemd/system/${service}.service`;
  const filesOf = (needsOf: NeedsOf): string[] => Object.keys(needsOf(cluster, node).files ?? {});
  const hasEnvironment = Object.keys({ ...proxyNeeds(cluster, node).env, ...node.env }).length > 0;
  const byKey = {
    [`k3s:${node.role}Config`]: [CONFIG_FILE],
    "another file name": [`${CONFIG_FILE}.d/10-join.yaml`],
    [`k3s:nodes.${node.name}.labels`]: [`${CONFIG_FILE}.d/20-labels.yaml`],
    "k3s:token": [`${CONFIG_FILE}.d/30-token.yaml`],
    "k3s:version and k3s:artifacts": ["/usr/local/bin/k3s", "/opt/bin/k3s"],
    [`/etc/conf.d/${service}`]: [`/etc/init.d/${service}`],
    [`a drop-in such as ${unit}.d/local.conf`]: [unit],
    "k3s:proxy or k3s:env": hasEnvironment ? [`${unit}.env`] : [],
    "k3s:prep.timezone": node.prep.timezone ? ["/etc/localtime", "/etc/timezone"] : [],
    "k3s:prep.ntp": node.prep.ntp?.length ? TIME_SERVICE_FILES : [],
    "k3s:registries": filesOf(registryNeeds),
    "k3s:oidc.ca": isServer ? filesOf(oidcNeeds) : [],
    "k3s:audit.policy": isServer ? filesOf(auditNeeds) : [],
    "k3s:hooks.beforeRemoval": [REMOVAL_HOOK_FILE],
    "k3s:dns.upstreams": cluster.dns.upstreams.length > 0 ? [RESOLV_CONF] : [],
    [`k3s:nodes.${node.name}.staticPods`]: Object.keys(node.staticPods).map((name) =>
      staticPodFile(cluster.dataDir, name),
    ),
  };
  return new Map(Object.entries(byKey).flatMap(([key, paths]) => paths.map((path) => [path, key])));
}

/** Why the node cannot have a file of the user's at this path. */
export function ownFileRefusal(path: string, cluster: ClusterConfig, node: NodeConfig): string | undefined {
  if (LEDGER.test(path)) return `${path} is in the folder that is written by k3s-pulumi itself; choose another path`;
  const key = ownFiles(cluster, node).get(path);
  return key && `${path} is written by k3s-pulumi itself; remove this file, and use ${key} instead`;
}
